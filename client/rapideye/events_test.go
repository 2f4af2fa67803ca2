package rapideye_test

import (
	"testing"

	"github.com/backstop/backstop/client/internal/stub"
	"github.com/backstop/backstop/client/rapideye"
)

const (
	envelope = `"version": 1, "event_id": "evt", "event_type": "type", "workspace_id": "ws"`
	ids      = envelope + `, "task_id": "task", "property_id": "cabin", "inspection_id": "insp"`
	checks   = `"checklist": {
		"status": "in_progress",
		"counts": {"verified": 1, "missed": 2, "explained": 3, "not_checked": 0, "pending": 4},
		"items": [
			{"id": "1", "name": "Porch swept", "state": "verified", "timestamp": 0, "image_url": "https://files.test/1?s=x"},
			{"id": "2", "name": "Stove off", "state": "disputed"}
		]}`
)

func TestModelsLoseNoField(t *testing.T) {
	recorded := stub.RoundTrips[rapideye.InspectionRecordingCompleted](t, `{`+ids+`, "recorded_at": "2026-05-01T10:00:00Z", `+checks+`}`)
	completed := stub.RoundTrips[rapideye.InspectionCompleted](t, `{`+ids+`, `+checks+`,
		"report_url": "https://app.test/r", "video_url": "https://api.test/v", "completed_at": "2026-05-01T14:30:00Z",
		"report": {"status": "ready", "report_url": "https://app.test/r"}, "delivery": {"sent": false, "reason": "clean"}}`)
	failed := stub.RoundTrips[rapideye.InspectionFailed](t, `{`+ids+`, "completed_at": "2026-05-01T14:30:00Z", "reason": "Too dark."}`)
	if recorded.Ref() != walk || completed.Ref() != walk || failed.Ref() != walk {
		t.Errorf("refs: %v %v %v", recorded.Ref(), completed.Ref(), failed.Ref())
	}

	const stay = `{` + envelope + `, "occurred_at": "2026-05-02T09:00:00Z", "changes": {"status": ["held", "confirmed"]},
		"reservation": {"reservation_id": "stay", "revision": 0, "status": "confirmed"}}`
	const workspace = `{` + envelope + `, "occurred_at": "2026-05-02T09:00:00Z"}`
	if string(stub.RoundTrips[rapideye.ReservationEvent](t, stay).Raw) != stay ||
		string(stub.RoundTrips[rapideye.WorkspaceEvent](t, workspace).Raw) != workspace {
		t.Error("Raw differs from the payload")
	}
}

func TestAbsentStaysAbsent(t *testing.T) {
	polled := stub.RoundTrips[rapideye.InspectionCompleted](t, `{`+ids+`}`)
	stay := stub.RoundTrips[rapideye.ReservationEvent](t, `{`+envelope+`, "reservation": {"reservation_id": "stay"}}`)
	if polled.Delivery != nil || polled.CompletedAt != nil || polled.Checklist != nil || stay.Reservation.Revision != nil {
		t.Errorf("got %+v and %+v", polled, stay)
	}
}
