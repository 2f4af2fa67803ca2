package inbox

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/backstop/backstop/inbox/internal/sqldb"
)

const (
	eventColumns = `e.seq, e.id, e.vendor, e.type, e.source, e.subject, e.parent, e.late, e.state, e.attempts, e.last_error,
		e.received_at, e.retry_at, e.finished_at, coalesce((SELECT reference FROM backstop_watches WHERE key = e.subject), '')`

	// notDone repeats an index's predicate, which lets a query use it.
	notDone = "state <> 'done' AND vendor <> ''"
)

// columns returns where to scan eventColumns to.
func (ev *Event) columns(more ...any) []any {
	return append([]any{&ev.seq, &ev.ID, &ev.Vendor, &ev.Type, (*string)(&ev.Source), &ev.Subject, &ev.Parent, &ev.Late,
		(*string)(&ev.State), &ev.Attempts, &ev.LastError,
		timeInto(&ev.ReceivedAt), timeInto(&ev.RetryAt), timeInto(&ev.FinishedAt), &ev.Reference}, more...)
}

// Event returns one event, with its body, or [ErrNotFound].
func (b *Inbox) Event(ctx context.Context, id string) (Event, error) {
	var ev Event
	err := b.db.Read(ctx).Query("SELECT "+eventColumns+", e.body FROM backstop_events e WHERE id = $1",
		sqldb.Into(ev.columns(&ev.Body)...), storableName(id))
	if err == nil && ev.ID == "" {
		err = ErrNotFound
	}
	if err != nil {
		return Event{}, fmt.Errorf("event %q: %w", id, err)
	}
	return ev, nil
}

// Unknown returns those of the records that the inbox does not have. It is for
// package poller: [Inbox.Add] needs no such check.
func (b *Inbox) Unknown(ctx context.Context, records []Record) ([]Record, error) {
	known := make(map[string]bool)
	id := func(r Record) string { return storableName(r.ID) }
	err := b.db.Read(ctx).QueryWith(sqldb.Keys(records, id), "SELECT id FROM backstop_events WHERE id {in keys}", sqldb.IntoSet(known))
	if err != nil {
		return nil, fmt.Errorf("reading events: %w", err)
	}
	var unknown []Record
	for _, record := range records {
		if !known[id(record)] {
			unknown = append(unknown, record)
		}
	}
	return unknown, nil
}

// An EventFilter selects the events that match all its fields that are set.
type EventFilter struct {
	ID      string
	State   State
	Vendor  string
	Type    string
	Subject string
	Source  Source

	// Since and Until bound when the event was received. Until is left out.
	Since, Until time.Time
}

// Events lists the events that match, newest first, without their bodies.
func (b *Inbox) Events(ctx context.Context, filter EventFilter) iter.Seq2[Event, error] {
	return pages(func(after *Event) ([]Event, error) { return b.eventPage(ctx, filter, after, newestFirst) })
}

// An eventOrder is a way through the events: how to sort, and how to go on after one.
type eventOrder struct{ by, after string }

var (
	newestFirst = eventOrder{"received_at DESC, seq DESC", "(received_at, seq) < (?, ?)"}
	oldestFirst = eventOrder{"received_at, seq", "(received_at, seq) > (?, ?)"}
)

func (b *Inbox) eventPage(ctx context.Context, filter EventFilter, after *Event, order eventOrder) (page []Event, err error) {
	var c conditions
	c.equal("id", filter.ID)
	c.equal("state", string(filter.State))
	c.equal("vendor", filter.Vendor)
	c.equal("subject", filter.Subject)
	c.equal("source", string(filter.Source))
	byState := filter.State != "" && filter.State != StateDone && filter.Subject == ""
	if byState {
		c.and(notDone)
	}
	if byState || filter.Subject != "" {
		c.equal("type || ''", filter.Type) // keeps to the other index, which holds far fewer
	} else {
		c.equal("type", filter.Type)
	}
	if after != nil {
		c.and(order.after, micros(after.ReceivedAt), after.seq)
	}
	if !filter.Since.IsZero() {
		c.and("received_at >= ?", micros(filter.Since))
	}
	if !filter.Until.IsZero() {
		c.and("received_at < ?", micros(filter.Until))
	}
	err = b.db.Read(ctx).Query("SELECT "+eventColumns+" FROM backstop_events e"+c.where()+" ORDER BY "+order.by+" LIMIT 250",
		func(scan sqldb.Scan) error {
			page = append(page, Event{})
			return scan(page[len(page)-1].columns()...)
		}, c.args...)
	if err != nil {
		return nil, fmt.Errorf("reading events: %w", err)
	}
	return page, nil
}
