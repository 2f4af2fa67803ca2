package rapideye

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/backstop/backstop/client/internal/loop"
)

// Ref names an inspection by the ids that each of its events carries.
type Ref struct {
	WorkspaceID string
	// TaskID may be empty. Finding the inspection then means listing its workspace.
	TaskID       string
	InspectionID string
}

func (r Ref) trimmed() Ref {
	return Ref{strings.TrimSpace(r.WorkspaceID), strings.TrimSpace(r.TaskID), strings.TrimSpace(r.InspectionID)}
}

func (r Ref) check() error {
	return cmp.Or(loop.CheckID("workspace id", r.WorkspaceID), loop.CheckPathID("inspection id", r.InspectionID))
}

// Ref names the event's inspection.
func (e InspectionRecordingCompleted) Ref() Ref { return Ref{e.WorkspaceID, e.TaskID, e.InspectionID} }

// Ref names the event's inspection.
func (e InspectionCompleted) Ref() Ref { return Ref{e.WorkspaceID, e.TaskID, e.InspectionID} }

// Ref names the event's inspection.
func (e InspectionFailed) Ref() Ref { return Ref{e.WorkspaceID, e.TaskID, e.InspectionID} }

// UnmarshalJSON also fills Raw.
func (e *ReservationEvent) UnmarshalJSON(data []byte) error {
	type plain ReservationEvent
	e.Raw = bytes.Clone(data)
	return json.Unmarshal(data, (*plain)(e))
}

// UnmarshalJSON also fills Raw.
func (e *WorkspaceEvent) UnmarshalJSON(data []byte) error {
	type plain WorkspaceEvent
	e.Raw = bytes.Clone(data)
	return json.Unmarshal(data, (*plain)(e))
}
