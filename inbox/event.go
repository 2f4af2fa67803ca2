package inbox

import (
	"math"
	"time"
)

// Source says how an event reached the inbox.
type Source string

// The two ways in.
const (
	SourceWebhook Source = "webhook"
	SourcePoll    Source = "poll"
)

// State says what has become of an event.
type State string

// An event is waiting until its handler has given one of the other states.
const (
	StateWaiting    State = "waiting"    // queued, running, or waiting out a retry
	StateDone       State = "done"       // its handler succeeded
	StateDead       State = "dead"       // its handler failed for the last time
	StateIgnored    State = "ignored"    // its handler has no use for its type
	StateSuperseded State = "superseded" // a later revision was handled first
	StateDiscarded  State = "discarded"  // a person gave it up
)

// An event with no time or revision takes one of these as its [Record.Order].
// It is never late, and makes no other event late.
const (
	OrderFirst int64 = 0
	OrderLast  int64 = math.MaxInt64
)

// A Record is an event on its way into the inbox.
type Record struct {
	// ID is the event's identity across all vendors. A second record with
	// the same ID is a duplicate.
	ID     string
	Vendor string
	Type   string
	Source Source

	// Subject names the events that are handed over one at a time. No two
	// vendors may share one. Empty means that the event stands alone. Where it is
	// the [WatchKey.String] of a watch, the event carries that watch's reference.
	Subject string

	// Order is the event's place within its subject, lowest first.
	Order int64

	// Snapshot marks an event that holds its subject's whole state. If it is
	// late it is kept as superseded, since it would overwrite newer state.
	Snapshot bool

	// Parent is the ID of the event whose body this one was cut from, if any.
	Parent string

	// Body is stored unchanged.
	Body []byte

	// Watches are opened or advanced, and Ends are ended, in the commit that
	// stores the event.
	Watches []Watch
	Ends    []WatchKey
}

// An Event is a stored [Record], with what has happened to it since.
type Event struct {
	ID      string `json:"id"`
	Vendor  string `json:"vendor"`
	Type    string `json:"type"`
	Source  Source `json:"source"`
	Subject string `json:"subject"`
	Parent  string `json:"parent,omitempty"`

	// Reference is the caller's own, from the watched submit that led here.
	Reference string `json:"reference,omitempty"`

	// Late reports that a later event of the subject was handled first.
	Late bool `json:"late"`

	State State `json:"state"`

	// Attempts counts the handler's runs. In a handler it includes this one.
	Attempts int `json:"attempts"`

	// LastError is the handler's latest failure, with secrets removed.
	LastError string `json:"last_error,omitempty"`

	ReceivedAt time.Time `json:"received_at"`
	RetryAt    time.Time `json:"retry_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`

	// Body is the payload as it came. It is nil once pruned, and in the
	// results of [Inbox.Events].
	Body []byte `json:"-"`

	seq int64

	// Set while a handler holds the event.
	token, claimedAt int64
}
