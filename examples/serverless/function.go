// Serverless verifies webhooks in a function that feeds a queue of its own, with
// no inbox and no API key. Nothing here recovers a webhook that never comes.
package main

import (
	"context"
	"encoding/base64"
	"errors"
	"log/slog"
	"net/http"
	"path"
	"time"

	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/webhook"
)

// request and response have the shape that function platforms commonly use.
type request struct {
	Path            string
	Headers         map[string]string
	Body            string
	IsBase64Encoded bool
}

type response struct {
	StatusCode int
	Body       string
}

type message struct {
	// ID is the same each time that an event comes. A vendor repeats itself for
	// longer than most queues remember, so the consumer must dedupe on it too.
	ID   string
	Type string
	Body []byte
}

// A queue's Send returns once the message is durable.
type queue interface {
	Send(ctx context.Context, m message) error
}

type function struct {
	verifiers map[string]*webhook.Verifier
	queue     queue
}

// newFunction is called once, at a cold start.
func newFunction(rapidEyeSecret, acreLensSecret string, q queue) (*function, error) {
	rapidEye, rapidEyeErr := webhook.NewRapidEyeVerifier(webhook.VerifierConfig{Secrets: []string{rapidEyeSecret}})
	acreLens, acreLensErr := webhook.NewAcreLensVerifier(webhook.VerifierConfig{Secrets: []string{acreLensSecret}})
	if err := errors.Join(rapidEyeErr, acreLensErr); err != nil {
		return nil, err
	}
	return &function{map[string]*webhook.Verifier{webhook.RapidEye: rapidEye, webhook.AcreLens: acreLens}, q}, nil
}

func (f *function) handle(ctx context.Context, req request) response {
	vendor := path.Base(req.Path)
	verifier := f.verifiers[vendor]
	if verifier == nil {
		return response{http.StatusNotFound, "the path must end in /rapideye or /acrelens"}
	}

	// The signature is over the bytes as they came: never parse and re-encode them first.
	header, body := webhook.Header(req.Headers), []byte(req.Body)
	if req.IsBase64Encoded {
		var err error
		if body, err = base64.StdEncoding.DecodeString(req.Body); err != nil {
			return response{http.StatusServiceUnavailable, "the platform's body is not base64"}
		}
	}
	if err := verifier.Verify(header, body); err != nil {
		slog.WarnContext(ctx, "refused a delivery", "vendor", vendor, "error", err)
		return response{verifier.Status(err), err.Error()}
	}

	// Answer before the vendor gives up, and with 200 only once the queue has everything.
	ctx, cancel := context.WithTimeout(ctx, 8*time.Second)
	defer cancel()
	for _, record := range read(vendor, header, body) {
		if err := f.queue.Send(ctx, message{record.ID, record.Type, record.Body}); err != nil {
			slog.ErrorContext(ctx, "could not queue an event", "id", record.ID, "error", err)
			return response{http.StatusServiceUnavailable, "try again"}
		}
	}
	return response{http.StatusOK, "queued"}
}

// read gives each event its identity. A batch also yields each of its reports.
func read(vendor string, header http.Header, body []byte) []inbox.Record {
	if vendor == webhook.AcreLens {
		return webhook.ReadAcreLens(body, header.Get("X-AcreLens-Event"), inbox.SourceWebhook)
	}
	return webhook.ReadRapidEye(body, inbox.SourceWebhook)
}
