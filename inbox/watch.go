package inbox

import (
	"strings"
	"time"
)

// A WatchKey names something that a vendor owes.
type WatchKey struct {
	Vendor string `json:"vendor"`
	Kind   string `json:"kind"`
	Scope  string `json:"scope,omitempty"` // what the ID is unique within, such as a workspace
	ID     string `json:"id"`
}

var keyEscaper = strings.NewReplacer("%", "%25", ":", "%3A")

// String joins the key's parts with colons, as in "acrelens:report:rpt_1".
// Different keys give different strings.
func (k WatchKey) String() string {
	scope := ""
	if k.Scope != "" {
		scope = keyEscaper.Replace(k.Scope) + ":"
	}
	return k.Vendor + ":" + k.Kind + ":" + scope + keyEscaper.Replace(k.ID)
}

// Parts is the set of a watch's halves that are accounted for.
type Parts uint8

// What is owed comes whole, as a report does, or in two halves, as an
// inspection's recording and result do.
const (
	FirstPart Parts = 1 << iota
	SecondPart
	AllParts = FirstPart | SecondPart
)

// WatchState says whether a watch is still asked about.
type WatchState string

// Only an open watch is asked about.
const (
	WatchOpen    WatchState = "open"
	WatchClosed  WatchState = "closed"  // all its parts have come
	WatchExpired WatchState = "expired" // still unfinished when the poller gave up
	WatchEnded   WatchState = "ended"   // by an event or a person; adding it again starts it afresh
)

// A Watch says that something is owed. Adding one that exists merges the two:
// parts accumulate, and the wait does not restart.
type Watch struct {
	WatchKey

	// Since is when it began to be owed. Zero means now or, for a standing
	// watch, the inbox's creation. Adding a watch again can only move it back.
	Since time.Time `json:"since"`

	// Has closes the watch when it reaches [AllParts]. The closed watch is
	// kept, so the order of an event and its watch does not matter.
	Has Parts `json:"-"`

	// Standing marks a watch that never finishes, such as a workspace's.
	Standing bool `json:"standing,omitempty"`

	// Detail is whatever else the watch's source needs in order to ask.
	// Reference is the caller's own name for what is owed. For each, the
	// first value that is not empty stays.
	Detail    string `json:"detail,omitempty"`
	Reference string `json:"reference,omitempty"`

	// NextAt is when to ask next. Zero leaves that to the poller's wait. It
	// is not changed by adding the watch again.
	NextAt time.Time `json:"next_at,omitzero"`

	// The inbox keeps the fields below. They are ignored when adding.

	State      WatchState `json:"state"`
	Asks       int        `json:"asks"`                 // since the interval was last reset
	AnsweredAt time.Time  `json:"answered_at,omitzero"` // the last whole answer
	LastError  string     `json:"last_error,omitempty"` // why the last ask failed, if it did
	History    int        `json:"history,omitempty"`    // records with no time, taken for history
}
