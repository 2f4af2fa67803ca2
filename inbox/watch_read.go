package inbox

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/backstop/backstop/inbox/internal/sqldb"
)

const (
	selectWatches = `SELECT vendor, kind, scope, id, since, has, standing, detail, reference, next_at,
		state, asks, answered_at, last_error, history FROM backstop_watches`

	// notable repeats an index's predicate, which lets a query use it.
	notable = "(state = 'expired' OR last_error <> '' OR history > 0)"

	// A short page keeps a slow pass from asking about watches that have closed since it was read.
	watchPage = " LIMIT 100"
)

func intoWatches(watches *[]Watch) func(sqldb.Scan) error {
	return func(scan sqldb.Scan) error {
		var w Watch
		err := scan(&w.Vendor, &w.Kind, &w.Scope, &w.ID, timeInto(&w.Since), &w.Has, &w.Standing, &w.Detail, &w.Reference,
			timeInto(&w.NextAt), &w.State, &w.Asks, timeInto(&w.AnsweredAt), &w.LastError, &w.History)
		*watches = append(*watches, w)
		return err
	}
}

// FindWatches returns those of the watches that exist, in any state.
func (b *Inbox) FindWatches(ctx context.Context, keys ...WatchKey) (map[WatchKey]Watch, error) {
	var watches []Watch
	err := b.db.Read(ctx).QueryWith(sqldb.Keys(keys, WatchKey.column), selectWatches+" WHERE key {in keys}", intoWatches(&watches))
	if err != nil {
		return nil, fmt.Errorf("reading watches: %w", err)
	}
	asked := make(map[WatchKey]WatchKey, len(keys))
	for _, key := range keys {
		asked[key.storable()] = key
	}
	found := make(map[WatchKey]Watch, len(watches))
	for _, w := range watches {
		found[asked[w.WatchKey]] = w
	}
	return found, nil
}

// A WatchFilter selects watches. Its zero value selects the open ones.
type WatchFilter struct {
	Vendor string
	Kind   string
	State  WatchState

	// Failing keeps only those whose last ask failed.
	Failing bool
}

// Watches lists the watches that match.
func (b *Inbox) Watches(ctx context.Context, filter WatchFilter) iter.Seq2[Watch, error] {
	return pages(func(after *Watch) ([]Watch, error) {
		var c conditions
		c.equal("vendor", filter.Vendor)
		c.equal("kind", filter.Kind)
		open := filter.State == "" || filter.State == WatchOpen
		if open {
			c.and("state = 'open'")
		} else {
			c.equal("state", string(filter.State))
		}
		if filter.Failing {
			c.and("last_error <> ''")
		}

		// Each order is that of the index which holds just these watches.
		order := "key"
		switch {
		case filter.Failing || filter.State == WatchExpired:
			order = "vendor, key"
			c.and(notable)
			if after != nil {
				c.and("(vendor, key) > (?, ?)", after.Vendor, after.column())
			}
		case open:
			order = "vendor, kind, next_at, since, key"
			if after != nil {
				c.and("("+order+") > (?, ?, ?, ?, ?)", after.Vendor, after.Kind, micros(after.NextAt), micros(after.Since), after.column())
			}
		case after != nil:
			c.and("key > ?", after.column())
		}
		return b.watchPage(ctx, c, order)
	})
}

// DueWatches lists the open watches of one kind that are to be asked about:
// those never scheduled and owed since owedBy or earlier, oldest first, and
// then those whose NextAt is nextBy or earlier. One that is meanwhile given a
// later NextAt, still within nextBy, may be listed again. It is for package poller.
func (b *Inbox) DueWatches(ctx context.Context, vendor, kind string, owedBy, nextBy time.Time) iter.Seq2[Watch, error] {
	return pages(func(after *Watch) ([]Watch, error) {
		if after == nil {
			after = &Watch{}
		}
		const ofKind = "state = 'open' AND vendor = ? AND kind = ?"
		if after.NextAt.IsZero() {
			var c conditions
			c.and(ofKind+" AND next_at = 0 AND since <= ? AND (since, key) > (?, ?)",
				vendor, kind, micros(owedBy), micros(after.Since), after.column())
			if page, err := b.watchPage(ctx, c, "since, key"); err != nil || len(page) > 0 {
				return page, err
			}
			after = &Watch{NextAt: time.UnixMicro(1)}
		}
		var c conditions
		c.and(ofKind+" AND next_at <= ? AND (next_at, since, key) > (?, ?, ?)",
			vendor, kind, micros(nextBy), micros(after.NextAt), micros(after.Since), after.column())
		return b.watchPage(ctx, c, "next_at, since, key")
	})
}

func (b *Inbox) watchPage(ctx context.Context, c conditions, order string) (page []Watch, err error) {
	err = b.db.Read(ctx).Query(selectWatches+c.where()+" ORDER BY "+order+watchPage, intoWatches(&page), c.args...)
	if err != nil {
		return nil, fmt.Errorf("reading watches: %w", err)
	}
	return page, nil
}

// pages yields each page's items until a page is empty. No connection is held
// while the caller works, so it may write to the inbox as it goes.
func pages[T any](next func(after *T) ([]T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for after := (*T)(nil); ; {
			page, err := next(after)
			if err != nil {
				yield(*new(T), err)
			}
			if err != nil || len(page) == 0 {
				return
			}
			for _, item := range page {
				if !yield(item, nil) {
					return
				}
			}
			after = &page[len(page)-1]
		}
	}
}
