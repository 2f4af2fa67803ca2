package inbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/backstop/backstop/inbox/internal/sqldb"
)

// store writes a group of changes in one transaction. Every table's rows are
// written in key order, so that two processes do not deadlock.
func (b *Inbox) store(ctx context.Context, group []*change) error {
	now := b.now()
	arrivals := distinctArrivals(group)
	var watches, asked []Watch
	heard := map[string]time.Time{}
	for _, c := range group {
		watches, asked = append(watches, c.found...), append(asked, c.asked...)
		for i := range c.records {
			record := &c.records[i]
			watches = append(watches, record.Watches...)
			// Once a second is enough, and spares most commits a statement.
			if record.Source == SourceWebhook && now.Sub(b.commits.webhookAt[record.Vendor]).Abs() >= time.Second {
				heard[record.Vendor] = now
			}
		}
	}

	var fresh []arrival
	err := b.db.Append(ctx, func(tx sqldb.Session) (err error) {
		if fresh, err = insertEvents(tx, arrivals, now); err != nil {
			return err
		}
		subjects := make(map[string]string, len(fresh))
		var ends []WatchKey
		for _, a := range fresh {
			subjects[a.subject] = a.Vendor
			ends = append(ends, a.Ends...)
		}
		if err := enqueueSubjects(tx, subjects, now); err != nil {
			return err
		}
		if err := b.mergeWatches(tx, watches, now); err != nil {
			return err
		}
		if _, err := endWatches(tx, ends); err != nil {
			return err
		}
		if err := recordAsks(tx, asked); err != nil {
			return err
		}
		return noteWebhooks(tx, heard)
	})
	if err != nil {
		return fmt.Errorf("storing events: %w", err)
	}

	maps.Copy(b.commits.webhookAt, heard)
	for _, a := range fresh {
		a.change.added++
	}
	if len(fresh) > 0 {
		b.announce()
	}
	return nil
}

// An arrival is a record under the names that it is stored by.
type arrival struct {
	*Record
	id, subject string
	change      *change
}

// distinctArrivals returns the first record of each identity, sorted.
func distinctArrivals(group []*change) []arrival {
	arrivals := make([]arrival, 0, len(group))
	for _, c := range group {
		for i := range c.records {
			record := &c.records[i]
			arrivals = append(arrivals, arrival{record, storableName(record.ID), storableName(cmp.Or(record.Subject, record.ID)), c})
		}
	}
	slices.SortStableFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.id, b.id) })
	return slices.CompactFunc(arrivals, func(a, b arrival) bool { return a.id == b.id })
}

// insertEvents returns the arrivals that were new.
func insertEvents(tx sqldb.Session, arrivals []arrival, now time.Time) ([]arrival, error) {
	const columns = "id, vendor, type, source, subject, parent, ord, snapshot, received_at, body"
	rows := sqldb.Rows{Columns: columns, Values: make([]any, 0, 10*len(arrivals))}
	for _, a := range arrivals {
		rows.Add(a.id, a.Vendor, storableName(a.Type), string(a.Source), a.subject, storableName(a.Parent),
			a.Order, a.Snapshot, micros(now), notNull(a.Body))
	}
	inserted := make(map[string]bool, len(arrivals))
	err := tx.QueryWith(rows, `INSERT INTO backstop_events (`+columns+`) SELECT * FROM r WHERE {unknown id}
		ON CONFLICT (id) DO NOTHING RETURNING id`, sqldb.IntoSet(inserted))
	return slices.DeleteFunc(slices.Clone(arrivals), func(a arrival) bool { return !inserted[a.id] }), err
}

// enqueueSubjects makes subjects due. It maps each to its vendor.
func enqueueSubjects(tx sqldb.Session, subjects map[string]string, now time.Time) error {
	rows := sqldb.Rows{Columns: "subject, vendor, due_at"}
	for _, subject := range slices.Sorted(maps.Keys(subjects)) {
		rows.Add(subject, subjects[subject], micros(now))
	}
	_, err := tx.ExecWith(rows, `INSERT INTO backstop_queue AS q (subject, vendor, due_at) SELECT * FROM r WHERE true
		ON CONFLICT (subject) DO UPDATE SET due_at = excluded.due_at WHERE excluded.due_at < q.due_at`)
	return err
}

func noteWebhooks(tx sqldb.Session, heard map[string]time.Time) error {
	for _, vendor := range slices.Sorted(maps.Keys(heard)) {
		if err := setVendor(tx, vendor, "webhook_at", micros(heard[vendor])); err != nil {
			return err
		}
	}
	return nil
}
