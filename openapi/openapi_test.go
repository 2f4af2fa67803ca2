package openapi_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/backstop/backstop/openapi"
)

func load(t *testing.T, spec []byte) *openapi3.T {
	t.Helper()
	doc, err := openapi3.NewLoader().LoadFromData(spec)
	if err != nil {
		t.Fatal(err)
	}
	if err := doc.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestEverythingIsGraded(t *testing.T) {
	check := func(name string, extensions map[string]any, description string) {
		switch extensions["x-evidence"] {
		case "documented", "reported":
		case "assumed":
			if description == "" || strings.Contains(description, "\n") {
				t.Errorf("%s is assumed, and needs a one-line description", name)
			}
		default:
			t.Errorf("%s has no valid x-evidence", name)
		}
	}
	for _, spec := range [][]byte{openapi.AcreLens, openapi.RapidEye} {
		doc := load(t, spec)
		for _, paths := range []map[string]*openapi3.PathItem{doc.Paths.Map(), doc.Webhooks} {
			for path, item := range paths {
				for _, op := range item.Operations() {
					// No description passes here, because no route may be assumed.
					check(path, op.Extensions, "")
					for _, param := range op.Parameters {
						check(path+" "+param.Value.Name, param.Value.Extensions, param.Value.Description)
					}
				}
			}
		}
		for name, schema := range doc.Components.Schemas {
			check(name, schema.Value.Extensions, schema.Value.Description)
		}
		for name, scheme := range doc.Components.SecuritySchemes {
			check(name, scheme.Value.Extensions, scheme.Value.Description)
		}
	}
}

func TestAssumedSchemasContradictRenamedFields(t *testing.T) {
	rapideye, acrelens := load(t, openapi.RapidEye).Components.Schemas, load(t, openapi.AcreLens).Components.Schemas
	const record = `{"inspection_id":"i","task_id":"t","status":"processing","completed_at":null,"checklist":null}`
	for _, c := range []struct {
		schema *openapi3.SchemaRef
		body   string
		fits   bool
	}{
		{rapideye["InspectionList"], `{"inspections":[` + record + `],"next_cursor":null}`, true},
		{rapideye["InspectionList"], `{"data":[` + record + `],"next_cursor":"c"}`, true},
		{rapideye["InspectionList"], `[` + record + `]`, true},
		{rapideye["InspectionList"], `{"results":[` + record + `]}`, false},
		{rapideye["InspectionList"], `[{"id":"i","task_id":"t","status":"failed"}]`, false},
		{rapideye["InspectionList"], `[{"inspection_id":"i","task_id":"t","state":"failed"}]`, false},
		{rapideye["VideoAnswer"], `{"download_url":"u"}`, true},
		{rapideye["VideoAnswer"], `{"link":"u"}`, false},
		{rapideye["Findings"], `{"anything":1}`, true},
		{rapideye["ErrorAnswer"], `{"error":"invalid_key"}`, true},
		{rapideye["ErrorAnswer"], `{"error":{"kind":"invalid_key"}}`, false},
		{acrelens["BatchAnswer"], `{"batch_id":"b","reports":[{"report_id":"r"}]}`, true},
		{acrelens["BatchAnswer"], `{"batch_id":"b","reports":[{"id":"r"}]}`, false},
		{acrelens["BatchAnswer"], `{"batch_id":"b","jobs":[{"report_id":"r"}]}`, false},
	} {
		var value any
		if err := json.Unmarshal([]byte(c.body), &value); err != nil {
			t.Fatal(err)
		}
		if err := c.schema.Value.VisitJSON(value); (err == nil) != c.fits {
			t.Errorf("%s: want fits=%v, got %v", c.body, c.fits, err)
		}
	}
}
