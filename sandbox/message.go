package sandbox

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/backstop/backstop/webhook"
)

const (
	rapidEye = "rapideye"
	acreLens = "acrelens"

	recordingCompleted  = "inspection.recording_completed"
	inspectionCompleted = "inspection.completed"
	inspectionFailed    = "inspection.failed"
	reservationUpdated  = "reservation.updated"
	workspaceUpdated    = "workspace.updated"
	reportCompleted     = "report.completed"
	reportFailed        = "report.failed"
	batchCompleted      = "batch.completed"
)

// Message is a webhook before it is signed.
type Message struct {
	// Vendor is "rapideye" or "acrelens".
	Vendor string
	Type   string
	// EventID is RapidEye's event_id.
	EventID string
	Body    []byte
}

// Sign returns all the headers of one attempt to deliver m. Only RapidEye takes more than one secret.
func (m Message) Sign(at time.Time, secrets ...string) (http.Header, error) {
	switch {
	case m.Vendor == rapidEye:
		header, err := webhook.SignRapidEye(m.EventID, m.Body, at, secrets...)
		if err == nil {
			header.Set("User-Agent", "RapidEye-Webhooks/1")
		}
		return header, err
	case m.Vendor == acreLens && len(secrets) == 1:
		return webhook.SignAcreLens(m.Type, m.Body, at, secrets[0])
	}
	return nil, errors.New(`sandbox: sign a "rapideye" message with one or more secrets, or an "acrelens" message with one`)
}

// SampleTypes lists the types that Sample knows: all that the vendors name, and workspace.updated, an
// assumed member of a family that RapidEye names without an example.
func SampleTypes() []string {
	return []string{
		recordingCompleted, inspectionCompleted, inspectionFailed, reservationUpdated, workspaceUpdated,
		reportCompleted, reportFailed, batchCompleted,
	}
}

// Sample returns an event of the given type that happened just now, with fresh ids. No sandbox stands
// behind it, so its links lead to the reserved host sandbox.invalid.
func Sample(eventType string) (Message, error) {
	const nowhere = "https://sandbox.invalid"
	account := Account{WebhookURL: nowhere}
	s, err := build(Config{Seed: rand.Uint64(), AllowRemote: true, RapidEye: account, AcreLens: account})
	if err != nil {
		return Message{}, err
	}
	defer s.Close()
	s.url, s.mediaURL = nowhere, nowhere

	// The clock never moves, so the webhooks stay in the outbox.
	now := s.Now()
	done, failed := Report{At: now}, Report{At: now, Failure: sampleFailure}
	_, walked := s.RapidEye.AddWalk(Walk{At: now.Add(-time.Hour), ResultAfter: time.Hour})
	_, spoilt := s.RapidEye.AddWalk(Walk{At: now.Add(-time.Hour), ResultAfter: time.Hour, Failure: "The video is too dark."})
	_, batched := s.AcreLens.AddBatch(Batch{Reports: []Report{done, done, failed}})
	stay := s.RapidEye.ChangeReservation(Reservation{})
	stay.Status = "cancelled"
	s.RapidEye.ChangeReservation(stay)
	s.RapidEye.ChangeWorkspace("")
	if err := errors.Join(walked, spoilt, batched); err != nil {
		return Message{}, err
	}
	for _, d := range slices.Backward(s.outbox) {
		if e := d.event; strings.EqualFold(e.Type, strings.TrimSpace(eventType)) {
			return Message{Vendor: e.Vendor, Type: e.Type, EventID: e.EventID, Body: d.payload}, nil
		}
	}
	return Message{}, fmt.Errorf("sandbox: no sample of type %q; choose from %s", eventType, strings.Join(SampleTypes(), ", "))
}
