package sandbox_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// contract is a RoundTripper that holds the traffic through it against one vendor's spec.
type contract struct {
	spec   *openapi3.T
	routes *http.ServeMux // the spec's paths are also valid patterns

	mu       sync.Mutex
	unused   map[string]bool // operations with no successful exchange yet
	breaches []string
}

func newContract(spec []byte) *contract {
	c := &contract{spec: must(openapi3.NewLoader().LoadFromData(spec)), routes: http.NewServeMux(), unused: map[string]bool{}}
	for template := range c.spec.Paths.Map() {
		c.routes.HandleFunc(template, func(http.ResponseWriter, *http.Request) {})
	}
	for _, items := range []map[string]*openapi3.PathItem{c.spec.Paths.Map(), c.spec.Webhooks} {
		for _, item := range items {
			for _, op := range item.Operations() {
				c.unused[op.OperationID] = true
			}
		}
	}
	return c
}

func (c *contract) breach(what string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.breaches = append(c.breaches, what+": "+err.Error())
	}
}

func (c *contract) used(op *openapi3.Operation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.unused, op.OperationID)
}

func (c *contract) verdict() (breaches, unused []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.breaches, slices.Sorted(maps.Keys(c.unused))
}

func (c *contract) RoundTrip(req *http.Request) (*http.Response, error) {
	if strings.HasPrefix(req.URL.Path, "/media/") {
		return http.DefaultTransport.RoundTrip(req) // Signed links are no part of the API.
	}
	req = req.Clone(req.Context())
	c.routes.ServeHTTP(httptest.NewRecorder(), req)
	input := c.checkRequest(req.Pattern, c.spec.Paths.Value(req.Pattern), req)
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil || input == nil {
		return resp, err
	}
	checked := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: resp.StatusCode, Header: resp.Header, Body: resp.Body,
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	}
	c.breach("answer of "+req.Pattern, openapi3filter.ValidateResponse(req.Context(), checked))
	if resp.Body = checked.Body; resp.StatusCode < http.StatusBadRequest {
		c.used(input.Route.Operation)
	}
	return resp, nil
}

func (c *contract) checkRequest(name string, item *openapi3.PathItem, req *http.Request) *openapi3filter.RequestValidationInput {
	if item == nil || item.GetOperation(req.Method) == nil {
		c.breach(name, fmt.Errorf("the spec has no %s %s", req.Method, req.URL.Path))
		return nil
	}
	input := &openapi3filter.RequestValidationInput{
		Request: req, PathParams: map[string]string{},
		Route:   &routers.Route{Spec: c.spec, Path: name, PathItem: item, Method: req.Method, Operation: item.GetOperation(req.Method)},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}, // The fakes check the key.
	}
	for _, param := range input.Route.Operation.Parameters {
		input.PathParams[param.Value.Name] = req.PathValue(param.Value.Name)
	}
	for key := range req.URL.Query() {
		if input.Route.Operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, key) == nil {
			c.breach(name, fmt.Errorf("the spec has no query parameter %s", key))
		}
	}
	c.breach("request to "+name, openapi3filter.ValidateRequest(req.Context(), input))
	return input
}

// checkWebhook holds a delivery's headers and body against the spec's webhook of its type or family.
func (c *contract) checkWebhook(a arrival) {
	req := httptest.NewRequest(http.MethodPost, "/", nil)
	req.Header, req.Body = a.header, io.NopCloser(bytes.NewBufferString(a.body.Raw))
	var item *openapi3.PathItem
	for pattern, candidate := range c.spec.Webhooks {
		if must(path.Match(pattern, a.eventType())) {
			item = candidate
		}
	}
	if input := c.checkRequest(a.eventType(), item, req); input != nil {
		c.used(input.Route.Operation)
	}
}
