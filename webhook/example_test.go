package webhook_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/backstop/backstop/client/rapideye"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/webhook"
)

// A serverless function has only a map of headers and the body's bytes.
func ExampleVerifier_Verify() {
	verifier, err := webhook.NewRapidEyeVerifier(webhook.VerifierConfig{
		Secrets: []string{"whsec_ZXhhbXBsZS1zZWNyZXQtZm9yLXRoZXNlLWRvY3Mtb25seQ=="},
		Now:     func() time.Time { return time.Unix(1792600985, 0) },
	})
	if err != nil {
		log.Fatal(err)
	}
	header := webhook.Header(map[string]string{
		"webhook-id":        "7d3a91c2-5e0b-4f6a-9c12-3b8e4f1a2d77",
		"webhook-timestamp": "1792600985",
		"webhook-signature": "v1,mc+9aG5cqbyfKBb3M4rAEsPTOp5NX8hOa62Ajeq7s7A=",
	})

	fmt.Println(verifier.Verify(header, []byte(exampleBody)))
	fmt.Println(errors.Is(verifier.Verify(header, []byte("{}")), webhook.ErrSignatureMismatch))
	// Output:
	// <nil>
	// true
}

func ExampleReadAcreLens() {
	body := []byte(`{"batch_id": "bat_1", "items": [
		{"report_id": "rpt_1", "status": "completed"},
		{"report_id": "rpt_2", "status": "failed"}]}`)

	for _, record := range webhook.ReadAcreLens(body, "batch.completed", inbox.SourceWebhook) {
		fmt.Println(record.ID)
	}
	// Output:
	// acrelens:batch.completed:bat_1
	// acrelens:report.completed:rpt_1
	// acrelens:report.failed:rpt_2
}

type printingStore struct{}

func (printingStore) Add(_ context.Context, records ...inbox.Record) (int, error) {
	for _, record := range records {
		fmt.Println("storing", record.ID)
	}
	return len(records), nil
}

// A receiver takes any store, and a signer lets a test play the vendor.
func ExampleNewAcreLensReceiver() {
	receiver, err := webhook.NewAcreLensReceiver(printingStore{}, webhook.ReceiverConfig{Secrets: []string{"example-secret"}})
	if err != nil {
		log.Fatal(err)
	}

	body := []byte(`{"report_id": "rpt_1", "status": "failed"}`)
	request := httptest.NewRequest(http.MethodPost, "/webhooks/acrelens", bytes.NewReader(body))
	request.Header, err = webhook.SignAcreLens(webhook.TypeReportFailed, body, time.Now(), "example-secret")
	if err != nil {
		log.Fatal(err)
	}
	response := httptest.NewRecorder()
	receiver.ServeHTTP(response, request)
	fmt.Println(response.Code)
	// Output:
	// storing acrelens:report.failed:rpt_1
	// 200
}

func ExampleRapidEyeFuncs() {
	var handler inbox.Handler = webhook.RapidEyeFuncs{
		InspectionFailed: func(_ context.Context, _ inbox.Event, in rapideye.InspectionFailed) error {
			fmt.Println(in.TaskID, "failed:", in.Reason)
			return nil
		},
	}

	// An inbox makes this call for each stored event.
	err := handler.Handle(context.Background(), inbox.Event{
		Vendor: webhook.RapidEye,
		Type:   webhook.TypeInspectionFailed,
		Body:   []byte(`{"task_id": "task_1", "reason": "too dark"}`),
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: task_1 failed: too dark
}
