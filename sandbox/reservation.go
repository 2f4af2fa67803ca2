package sandbox

import "cmp"

// Reservation is a stay. The zero value is a new, confirmed one.
type Reservation struct {
	// ID defaults to a new one, WorkspaceID to "ws_sandbox", and PropertyID to the stay's home or "unit_1".
	ID          string `json:"reservation_id"`
	WorkspaceID string `json:"workspace_id"`
	PropertyID  string `json:"property_id"`
	// Status defaults to the stay's status, or "confirmed".
	Status string `json:"status"`
	// Revision is set by the sandbox: 1, then one more with each change.
	Revision int `json:"revision"`
}

// change is the body of a workspace or reservation event.
type change struct {
	envelope
	OccurredAt  string               `json:"occurred_at"`
	Reservation object               `json:"reservation,omitempty"`
	Changes     map[string][2]string `json:"changes,omitempty"`
}

// ChangeReservation makes a reservation.updated event, and returns the stay as it now is. RapidEye does not
// show a stub, so it is assumed to hold only the stay's id and revision.
func (r *RapidEye) ChangeReservation(stay Reservation) Reservation {
	defer r.s.lock()()
	stay.ID, stay.WorkspaceID = cmp.Or(stay.ID, r.newUUID()), cmp.Or(stay.WorkspaceID, defaultWorkspace)
	id := scopedID{stay.WorkspaceID, stay.ID}
	old := r.reservations[id]
	stay.PropertyID = cmp.Or(stay.PropertyID, old.PropertyID, defaultProperty)
	stay.Status = cmp.Or(stay.Status, old.Status, "confirmed")
	stay.Revision = old.Revision + 1
	r.reservations[id] = stay

	body := change{Reservation: object{"reservation_id": stay.ID, "revision": stay.Revision}}
	if !r.homesOff[stay.PropertyID] {
		body.Reservation["status"] = stay.Status
		if old.Revision > 0 && old.Status != stay.Status {
			body.Changes = map[string][2]string{"status": {old.Status, stay.Status}}
		}
	}
	r.changed(Event{Type: reservationUpdated, ID: stay.ID, WorkspaceID: stay.WorkspaceID, Revision: stay.Revision}, body)
	return stay
}

// ChangeWorkspace makes a workspace.updated event, for "ws_sandbox" if the id is empty. RapidEye names only
// the family, so the type and its body, a bare envelope, are assumed.
func (r *RapidEye) ChangeWorkspace(workspaceID string) {
	defer r.s.lock()()
	workspaceID = cmp.Or(workspaceID, defaultWorkspace)
	r.changed(Event{Type: workspaceUpdated, ID: workspaceID, WorkspaceID: workspaceID}, change{})
}

func (r *RapidEye) changed(e Event, body change) {
	e.EventID, e.At = r.newUUID(), timeOr(e.At, r.s.Now())
	body.envelope, body.OccurredAt = envelopeOf(e), e.At.Format("2006-01-02T15:04:05-07:00")
	r.happen(e, announcement{subject: e.WorkspaceID + "\x00" + e.ID, body: func() []byte { return encode(body) }})
}
