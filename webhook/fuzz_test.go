package webhook_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/webhook"
)

// No header verifies unless it holds the true signature.
func FuzzSignatureHeaders(f *testing.F) {
	body := []byte(exampleBody)
	deprecated := rapidEye.sign(body).Get("X-RapidEye-Signature")
	f.Add(exampleID, "1792600985", exampleSignature, "")
	f.Add(exampleID+", "+exampleID, "+1792600985", "v2,x, "+exampleSignature, "t=,v1=")
	f.Add("", "", "", deprecated)
	_, trueHex, _ := strings.Cut(deprecated, "v1=")
	verifier := rapidEye.verifier(secret)

	f.Fuzz(func(t *testing.T, id, timestamp, standard, stamped string) {
		err := verifier.Verify(http.Header{
			"Webhook-Id": {id}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {standard}, "X-Rapideye-Signature": {stamped},
		}, body)
		signed := strings.Contains(id, exampleID) && strings.Contains(timestamp, "1792600985") && strings.Contains(standard, exampleSignature)
		if strings.TrimSpace(standard) == "" {
			signed = strings.Contains(stamped, "1792600985") && strings.Contains(strings.ToLower(stamped), trueHex)
		}
		if err == nil && !signed {
			t.Fatal("verified without the signature")
		}
	})
}

// A secret is refused as invalid, or else it verifies what it signs and no more.
func FuzzSecrets(f *testing.F) {
	for _, seed := range []string{secret, secret + "\n", "whsec_", "whsec_=", `"a"`, "raw", "\ufeff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, secret string) {
		for _, v := range []vendor{rapidEye, acreLens} {
			verifier, err := v.newVerifier(webhook.VerifierConfig{Secrets: []string{secret}, Now: clock})
			if err != nil {
				wantVerdict(t, "constructing", err, webhook.ErrInvalidSecret)
				continue
			}
			header := v.signAt(nil, now, secret+"\n")
			wantVerdict(t, "its own signature", verifier.Verify(header, nil), nil)
			wantVerdict(t, "another body", verifier.Verify(header, []byte("x")), webhook.ErrSignatureMismatch)
		}
	})
}

// Identity agrees with what encoding/json decodes.
func FuzzIdentity(f *testing.F) {
	for _, seed := range []string{
		exampleBody, string(sample(webhook.TypeInspectionFailed)), string(batchOf(`{"report_id":"r","status":"failed"}`, "1")),
		`{"event_id":"a","EVENT_ID":"\ud800b\u0000","event_id":null}`, "{\"event_id\":\"\xff\"}", `{"event_id":"e"}x`,
		`{"event_type":"inspection.failed","in\u017fpection_id":"i"}`, `{"report_id":"a\\","status":"completed","report_id":"\"b"}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		fromRapidEye := webhook.ReadRapidEye(body, inbox.SourceWebhook)[0]
		fromAcreLens := webhook.ReadAcreLens(body, "", inbox.SourceWebhook)
		if !bytes.Equal(fromRapidEye.Body, body) || !bytes.Equal(fromAcreLens[0].Body, body) {
			t.Fatal("the body changed")
		}
		for _, item := range fromAcreLens[1:] {
			if alone := webhook.ReadAcreLens(item.Body, "", inbox.SourcePoll)[0]; alone.ID != item.ID {
				t.Fatalf("an item is %q in its batch and %q alone", item.ID, alone.ID)
			}
		}

		var decoded struct {
			EventID      string `json:"event_id"`
			EventType    string `json:"event_type"`
			InspectionID string `json:"inspection_id"`
			ReportID     string `json:"report_id"`
			Status       string `json:"status"`
		}
		if _, mistyped := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(body, &decoded)); mistyped {
			return
		}
		wantID := func(got, want string) {
			if got != want {
				t.Fatalf("ID = %q, want %q", got, want)
			}
		}
		switch inspection := webhook.RecordID(webhook.RapidEye, decoded.EventType, decoded.InspectionID); {
		case decoded.InspectionID != "" && strings.HasPrefix(inspection, "rapideye:inspection."):
			wantID(fromRapidEye.ID, inspection)
		case decoded.EventID != "":
			wantID(fromRapidEye.ID, "rapideye:event:"+decoded.EventID)
		case !strings.HasPrefix(fromRapidEye.ID, "rapideye:sha256:"):
			t.Fatalf("ID = %q, want a hash", fromRapidEye.ID)
		}
		if decoded.ReportID != "" && (decoded.Status == "completed" || decoded.Status == "failed") {
			wantID(fromAcreLens[0].ID, "acrelens:report."+decoded.Status+":"+decoded.ReportID)
		}
	})
}
