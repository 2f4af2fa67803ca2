package webhook

import (
	"context"
	"fmt"
	"strings"

	"github.com/backstop/backstop/client/acrelens"
	"github.com/backstop/backstop/client/rapideye"
	"github.com/backstop/backstop/inbox"
)

// RapidEyeFuncs is an [inbox.Handler] that decodes each RapidEye event and
// gives it to the callback for its type. An event whose callback is nil is kept
// as ignored. One that does not decode goes dead at once, with an error that
// names the field. The raw payload is always in ev.Body.
type RapidEyeFuncs struct {
	InspectionRecordingCompleted func(ctx context.Context, ev inbox.Event, in rapideye.InspectionRecordingCompleted) error
	InspectionCompleted          func(ctx context.Context, ev inbox.Event, in rapideye.InspectionCompleted) error
	InspectionFailed             func(ctx context.Context, ev inbox.Event, in rapideye.InspectionFailed) error

	// Reservation gets every reservation.* type, and Workspace every workspace.*.
	Reservation func(ctx context.Context, ev inbox.Event, in rapideye.ReservationEvent) error
	Workspace   func(ctx context.Context, ev inbox.Event, in rapideye.WorkspaceEvent) error

	// Unknown gets the types that have no field above. The body may not be JSON.
	Unknown func(ctx context.Context, ev inbox.Event, body []byte) error
}

// Handle gives ev to its callback.
func (f RapidEyeFuncs) Handle(ctx context.Context, ev inbox.Event) error {
	switch {
	case ev.Vendor != RapidEye:
		return wrongVendor(ev, "RapidEyeFuncs")
	case ev.Type == TypeInspectionRecordingCompleted:
		return callTyped(ctx, ev, f.InspectionRecordingCompleted)
	case ev.Type == TypeInspectionCompleted:
		return callTyped(ctx, ev, f.InspectionCompleted)
	case ev.Type == TypeInspectionFailed:
		return callTyped(ctx, ev, f.InspectionFailed)
	case strings.HasPrefix(ev.Type, reservationFamily):
		return callTyped(ctx, ev, f.Reservation)
	case strings.HasPrefix(ev.Type, workspaceFamily):
		return callTyped(ctx, ev, f.Workspace)
	}
	return callRaw(ctx, ev, f.Unknown)
}

// AcreLensFuncs is to AcreLens's events what [RapidEyeFuncs] is to RapidEye's.
type AcreLensFuncs struct {
	// These two get each report once, whether it came alone or in a batch.
	ReportCompleted func(ctx context.Context, ev inbox.Event, report acrelens.Report) error
	ReportFailed    func(ctx context.Context, ev inbox.Event, report acrelens.ReportFailed) error

	// BatchCompleted may run before or after the callbacks for its reports.
	BatchCompleted func(ctx context.Context, ev inbox.Event, batch acrelens.BatchCompleted) error

	// Unknown gets the types that have no field above. The body may not be JSON.
	Unknown func(ctx context.Context, ev inbox.Event, body []byte) error
}

// Handle gives ev to its callback.
func (f AcreLensFuncs) Handle(ctx context.Context, ev inbox.Event) error {
	switch {
	case ev.Vendor != AcreLens:
		return wrongVendor(ev, "AcreLensFuncs")
	case ev.Type == TypeReportCompleted:
		return callTyped(ctx, ev, f.ReportCompleted)
	case ev.Type == TypeReportFailed:
		return callTyped(ctx, ev, f.ReportFailed)
	case ev.Type == TypeBatchCompleted:
		return callTyped(ctx, ev, f.BatchCompleted)
	}
	return callRaw(ctx, ev, f.Unknown)
}

// Without this, swapped handlers would quietly ignore every event.
func wrongVendor(ev inbox.Event, handler string) error {
	return fmt.Errorf("webhook.%s was given an event of vendor %q: give each vendor its own handler", handler, ev.Vendor)
}

func callRaw(ctx context.Context, ev inbox.Event, callback func(context.Context, inbox.Event, []byte) error) error {
	if callback == nil {
		return inbox.ErrIgnored
	}
	return callback(ctx, ev, ev.Body)
}

func callTyped[T any](ctx context.Context, ev inbox.Event, callback func(context.Context, inbox.Event, T) error) error {
	if callback == nil {
		return inbox.ErrIgnored
	}
	payload, err := decode[T](ev.Body)
	if err != nil {
		return inbox.Permanent(fmt.Errorf("decoding %s: %w", ev.Type, err))
	}
	return callback(ctx, ev, payload)
}
