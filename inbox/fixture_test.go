package inbox_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/internal/testdb"
)

var update = flag.Bool("update", false, "rewrite the fixtures of format 1, while that is the current format")

const (
	sqliteFixture   = "testdata/format1.db"
	postgresFixture = "testdata/format1.sql"
	fixtureContents = "testdata/format1.json"
	fixtureAge      = 31 * day
)

func TestFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		if *update {
			writeFixture(t, db)
		}
		if db.IsPostgres() {
			_, err := db.SQL(t).ExecContext(t.Context(), string(must(os.ReadFile(postgresFixture))))
			ok(t, err)
		} else {
			ok(t, os.WriteFile(db.Location, must(os.ReadFile(sqliteFixture)), 0o600))
		}
		s := newSuite(t, db)
		s.advance(fixtureAge)
		var got, want any
		ok(t, json.Unmarshal(s.contents(), &got))
		ok(t, json.Unmarshal(must(os.ReadFile(fixtureContents)), &want))
		equal(t, got, want)

		s.counts(1)(s.box.Add(t.Context(), record("pruned"), record("dead"), revision("stale", 2)))
		s.handsOver("waiting 1", "waiting 2")
		s.advance(time.Hour)
		s.handsOver("retrying")
		equal(t, s.event("stale").State, inbox.StateSuperseded)
		s.begin(submit("accepted", "new"), false)
	})
}

// populate leaves something in every state.
func (s *suite) populate() {
	finish := func(r inbox.Record, result error) {
		s.add(r)
		s.drainWith(failWith(result), alone)
	}
	finish(record("pruned"), nil)
	s.advance(fixtureAge)
	s.counts(1)(s.box.Prune(s.Context()))
	finish(revision("done", 4), nil)
	finish(revision("superseded", 3), nil)
	finish(ordered("late", "reservation", 1), nil)
	finish(record("ignored"), inbox.ErrIgnored)
	finish(record("dead"), inbox.Permanent(errDown))
	finish(record("retrying"), inbox.RetryAfter(time.Hour, errDown))

	polled := carrying("closed", inbox.AllParts)
	polled.ID, polled.Source, polled.Parent, polled.Body = "waiting 1", inbox.SourcePoll, "batch", []byte("\x00\xff'é")
	s.add(record("discarded"), ordered("waiting 2", polled.Subject, 2), polled)
	s.counts(1)(s.box.Discard(s.Context(), inbox.EventFilter{ID: "discarded"}))

	s.addWatches(4, inbox.Watch{WatchKey: key("ended")}, inbox.Watch{WatchKey: key("expired")}, inbox.Watch{WatchKey: key("standing"), Standing: true},
		inbox.Watch{WatchKey: inbox.WatchKey{Vendor: vendor, Kind: "inspection", Scope: "w:s", ID: "open"}, Has: inbox.FirstPart, Detail: "task"})
	s.counts(1)(s.box.RemoveWatches(s.Context(), key("ended")))
	s.ask("expired", func(w *inbox.Watch) { w.State = inbox.WatchExpired })
	s.ask("standing", func(w *inbox.Watch) {
		w.NextAt, w.AnsweredAt, w.Asks, w.History, w.LastError = s.now().Add(day), s.now(), 2, 5, "refused"
	})

	accepted := s.begin(submit("accepted", "k1"), true)
	accepted.Answer = []byte("answer")
	ok(s, s.box.AcceptSubmit(s.Context(), accepted, inbox.Watch{WatchKey: key("closed"), Reference: "accepted"}))
	s.fail(s.begin(submit("unknown", "k2"), true), false, false)
	ok(s, s.box.Pass(s.Context(), vendor, time.Minute, func(context.Context) error { return nil }))
}

// contents is all that the inbox holds, as JSON.
func (s *suite) contents() []byte {
	all := map[string]any{"created": s.box.CreatedAt(), "status": s.status(), "wait": s.status().Wait}
	for _, listed := range collect(s, s.box.Events(s.Context(), inbox.EventFilter{})) {
		all["event "+listed.ID] = []any{listed, s.event(listed.ID).Body}
	}
	for _, state := range []inbox.WatchState{inbox.WatchOpen, inbox.WatchClosed, inbox.WatchExpired, inbox.WatchEnded} {
		for _, w := range collect(s, s.box.Watches(s.Context(), inbox.WatchFilter{State: state})) {
			all["watch "+w.ID] = []any{w, w.Has}
		}
	}
	for _, reference := range []string{"accepted", "unknown"} {
		entry := must(s.box.Submit(s.Context(), vendor, reference))
		all["submit "+reference] = []any{entry, entry.Request, entry.Answer}
	}
	return append(must(json.MarshalIndent(all, "", "  ")), '\n')
}

func writeFixture(t *testing.T, like testdb.DB) {
	if len(migrations(like)) != 1 {
		t.Fatal("format 1 is no longer current, so its fixtures must stay as they are")
	}
	if !like.IsPostgres() {
		s := newSuite(t, testdb.SQLite(t))
		s.populate()
		ok(t, os.WriteFile(fixtureContents, s.contents(), 0o644))
		ok(t, s.box.Close())
		ok(t, os.WriteFile(sqliteFixture, must(os.ReadFile(s.db.Location)), 0o644))
		return
	}
	s := newSuite(t, testdb.Postgres(t))
	s.populate()
	var script strings.Builder
	script.WriteString(migrations(like)[0] + "\nDELETE FROM backstop_meta;\n")
	for _, table := range []string{"meta", "events", "queue", "watches", "submits", "vendors"} {
		var rows string
		ok(t, s.box.DB().QueryRowContext(t.Context(), "SELECT json_agg(r)::text FROM backstop_"+table+" r").Scan(&rows))
		fmt.Fprintf(&script, "INSERT INTO backstop_%s SELECT * FROM json_populate_recordset(NULL::backstop_%[1]s, $$\n%s$$);\n", table, strings.ReplaceAll(rows, " \n", "\n"))
	}
	script.WriteString("SELECT setval(pg_get_serial_sequence('backstop_events', 'seq'), max(seq)) FROM backstop_events;\n")
	ok(t, os.WriteFile(postgresFixture, []byte(script.String()), 0o644))
}
