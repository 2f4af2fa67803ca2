package inbox_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/backstop/backstop/inbox"
)

func submit(reference, idempotencyKey string) inbox.Submit {
	return inbox.Submit{Vendor: vendor, Reference: reference, Kind: "report", IdempotencyKey: idempotencyKey, Request: []byte("request " + idempotencyKey)}
}

func (s *suite) begin(entry inbox.Submit, wantSend bool) inbox.Submit {
	s.Helper()
	stored, send, err := s.box.BeginSubmit(s.Context(), entry, time.Hour)
	ok(s, err)
	equal(s, send, wantSend)
	return stored
}

func (s *suite) fail(entry inbox.Submit, refused, wantFreed bool) {
	s.Helper()
	freed, err := s.box.FailSubmit(s.Context(), entry, refused)
	ok(s, err)
	equal(s, freed, wantFreed)
}

func (s *suite) unsettled(want ...inbox.Submit) {
	s.Helper()
	got, err := s.box.UnsettledSubmits(s.Context(), vendor)
	ok(s, err)
	equal(s, got, want)
	equal(s, s.status().SubmitsUnknown, len(want))
}

func TestAnAnsweredSubmitIsNeverSentAgain(t *testing.T) {
	each(t, func(s *suite) {
		entry := s.begin(submit("listing", "k1"), true)
		equal(s, entry.Answer == nil, true)
		entry.Answer = []byte("answer\x00")
		ok(s, s.box.AnswerSubmit(s.Context(), entry))
		equal(s, s.begin(submit("listing", "k2"), false), entry)

		ok(s, s.box.AcceptSubmit(s.Context(), entry, inbox.Watch{WatchKey: key("a"), Reference: "listing"}))
		s.fail(entry, true, false)
		entry.Accepted = true
		stored, err := s.box.Submit(s.Context(), vendor, "listing")
		ok(s, err)
		equal(s, stored, entry)
		equal(s, s.watch(key("a")).Reference, "listing")

		// An empty answer is an answer, and an acceptance needs none.
		ok(s, s.box.AnswerSubmit(s.Context(), s.begin(submit("empty", "k3"), true)))
		equal(s, s.begin(submit("empty", "k4"), false).Answer != nil, true)
		ok(s, s.box.AcceptSubmit(s.Context(), s.begin(submit("bare", "k5"), true)))
		s.begin(submit("bare", "k6"), false)
	})
}

func TestAnUnknownOutcomeRepeatsItsKeyAndThenNeedsAPerson(t *testing.T) {
	each(t, func(s *suite) {
		entry := s.begin(submit("listing", "k1"), true)
		s.unsettled()
		s.advance(3 * time.Minute) // its process has died
		s.unsettled(entry)

		otherKind := submit("listing", "k2")
		otherKind.Kind = "batch"
		s.begin(otherKind, false)
		equal(s, s.begin(submit("listing", "k2"), true), entry)
		s.fail(entry, true, false) // the first send may have been paid for
		s.unsettled(entry)
		s.advance(time.Hour)
		s.begin(submit("listing", "k3"), false)

		ok(s, s.box.ReleaseSubmit(s.Context(), vendor, "listing"))
		is(s, s.box.ReleaseSubmit(s.Context(), vendor, "listing"), inbox.ErrNotFound)
		fresh := s.begin(submit("listing", "k4"), true)
		s.fail(entry, true, false)
		s.fail(fresh, true, true)
		_, err := s.box.Submit(s.Context(), vendor, "listing")
		is(s, err, inbox.ErrNotFound)

		for _, reference := range []string{"", "nul\x00", strings.Repeat("x", 257)} {
			_, _, err := s.box.BeginSubmit(s.Context(), submit(reference, "k"), time.Hour)
			contains(s, fmt.Sprint(err), "a reference must be")
		}
	})
}

func TestRacingSubmitsShareOneKey(t *testing.T) {
	each(t, func(s *suite) {
		boxes, entries := []*inbox.Inbox{s.box, s.open()}, make([]inbox.Submit, 8)
		together(s, len(entries), func(i int) (err error) {
			entries[i], _, err = boxes[i%2].BeginSubmit(s.Context(), submit("listing", fmt.Sprint(i)), time.Hour)
			return err
		})
		for i, entry := range entries {
			equal(s, entry, entries[0])
			s.fail(entry, true, i == len(entries)-1)
		}
	})
}

func TestAnEventThatOvertakesItsSubmitWaitsForItsReference(t *testing.T) {
	each(t, func(s *suite) {
		s.add(record("earlier"))
		s.advance(time.Second)
		entry := s.begin(submit("listing", "k1"), true)
		s.begin(submit("abandoned", "k2"), true)
		named := carrying("named", inbox.AllParts)
		named.Watches[0].Reference = "other"
		s.add(named, carrying("a", inbox.AllParts), record("stranger"))
		s.handsOver("earlier", "named/3")

		ok(s, s.box.AcceptSubmit(s.Context(), entry, inbox.Watch{WatchKey: key("a"), Reference: "listing"}))
		given := make(chan inbox.Event, 2)
		s.run(s.box, func(_ context.Context, ev inbox.Event) error { given <- ev; return nil }, alone)
		ev := receive(s, given)
		equal(s, []any{ev.ID, ev.Reference, ev.Attempts}, []any{"a/3", "listing", 1})

		s.advance(2 * time.Minute)
		equal(s, receive(s, given).ID, "stranger")
	})
}
