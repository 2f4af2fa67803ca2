// Package poller asks the vendors' APIs for what their webhooks did not bring,
// and adds it to the inbox as the event that never came.
//
// A watch says that something is owed. The poller leaves it to its webhook for
// the vendor's whole retry window, and then asks at growing intervals until the
// watch closes or, after 30 days, expires. No watch ends silently. One process
// polls a vendor at a time, within its share of the rate limit, and the poller
// never pays for anything.
package poller

import (
	"context"
	"time"

	"github.com/backstop/backstop/inbox"
)

// A Source answers the watches of one kind. Add your own to [Config.Sources]
// for routes that Backstop does not know.
type Source interface {
	// Kind is the [inbox.WatchKey.Kind] that the source answers.
	Kind() string

	// Ask finds out what is owed. It is called for several watches at once. Calls
	// made through a vendor's client with ctx are paced as the poller's.
	//
	// An answer is stored even if it comes with an error, which then shows on
	// the watch. An invalid or revoked key ends the pass instead.
	Ask(ctx context.Context, q Question) (Answer, error)
}

// A Question is one watch's turn.
type Question struct {
	Watch inbox.Watch
	Now   time.Time

	// Wait is how long a webhook is given in this pass. What is younger may be
	// left to its webhook.
	Wait time.Duration

	// Store keeps a part of a long answer at once, so that it need not be held
	// in memory and survives an interruption. Make one call at a time, and none
	// after Ask has returned.
	Store func(records []inbox.Record, found []inbox.Watch) error
}

// An Answer is what a [Source] found. Its zero value means "not yet".
type Answer struct {
	// Records are the events that the API showed. Build each body as the webhook
	// would have it, and read it with the webhook package and [inbox.SourcePoll].
	// Those that the inbox has already are dropped.
	Records []inbox.Record

	// Found are further watches that the answer showed the need for.
	Found []inbox.Watch

	// Finished ends the watch. A standing watch is instead asked again in 12 hours.
	Finished bool

	// AskAt, if set, is when to ask again in place of the usual interval. The
	// watch does not expire on such an answer.
	AskAt time.Time

	// Unreadable has an error for each record that had to be passed over.
	Unreadable []error

	// History counts the records with no time that are taken for history.
	History int
}
