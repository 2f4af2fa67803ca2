package inbox_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/backstop/backstop/inbox"
)

// The command line can still ask for more checks, or another seed.
func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// A model is the rules of identity and order, for events in order of arrival.
type model []*modelEvent

type modelEvent struct {
	inbox.Record
	state    inbox.State
	retrying bool
}

func (m model) late(ev *modelEvent) bool {
	return ev.Order != inbox.OrderFirst && slices.ContainsFunc(m, func(other *modelEvent) bool {
		return other.Subject == ev.Subject && other.state == inbox.StateDone && other.Order > ev.Order && other.Order != inbox.OrderLast
	})
}

// drain returns what each subject's handler is given.
func (m model) drain(failing map[string]bool) map[string][]string {
	given := map[string][]string{}
	for _, ev := range slices.SortedStableFunc(slices.Values(m), func(a, b *modelEvent) int { return cmp.Compare(a.Order, b.Order) }) {
		switch {
		case ev.state != inbox.StateWaiting || ev.retrying:
		case ev.Snapshot && m.late(ev):
			ev.state = inbox.StateSuperseded
		default:
			given[ev.Subject] = append(given[ev.Subject], fmt.Sprint(ev.ID, m.late(ev)))
			if ev.retrying = failing[ev.ID]; !ev.retrying {
				ev.state = inbox.StateDone
			}
		}
	}
	return given
}

func TestIdentityAndOrderMatchAModel(t *testing.T) {
	each(t, func(s *suite) {
		rapid.Check(s.T, func(t *rapid.T) {
			s.exec("DELETE FROM backstop_events")
			s.exec("DELETE FROM backstop_queue")
			s.checkModel(t)
		})
	}, quiet)
}

func (s *suite) checkModel(t *rapid.T) {
	var m model
	anyID := rapid.StringMatching("[a-p]")
	noError := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	same := func(got, want any) {
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	add := func(t *rapid.T) {
		r := ordered(anyID.Draw(t, "id"), rapid.SampledFrom([]string{"x", "y"}).Draw(t, "subject"),
			rapid.SampledFrom([]int64{3, 2, 1, 4, inbox.OrderFirst, inbox.OrderLast}).Draw(t, "order"))
		r.Snapshot = rapid.Bool().Draw(t, "snapshot")
		known := slices.ContainsFunc(m, func(ev *modelEvent) bool { return ev.ID == r.ID })
		added, err := s.box.Add(s.Context(), r)
		noError(err)
		if same(added == 0, known); !known {
			m = append(m, &modelEvent{Record: r, state: inbox.StateWaiting})
		}
	}
	t.Repeat(map[string]func(*rapid.T){
		"add":       add,
		"add again": add,
		"drain": func(t *rapid.T) {
			failing, given := rapid.MapOf(anyID, rapid.Just(true)).Draw(t, "failing"), map[string][]string{}
			s.drainWith(func(_ context.Context, ev inbox.Event) error {
				given[ev.Subject] = append(given[ev.Subject], fmt.Sprint(ev.ID, ev.Late))
				if failing[ev.ID] {
					return inbox.RetryAfter(time.Hour, errDown)
				}
				return nil
			}, inbox.WorkerConfig{Concurrency: 1, MaxAttempts: 1000})
			same(given, m.drain(failing))
		},
		"wait": func(*rapid.T) {
			s.advance(time.Hour)
			for _, ev := range m {
				ev.retrying = false
			}
		},
		"repair": func(t *rapid.T) {
			if len(m) == 0 {
				t.Skip()
			}
			ev, change := m[rapid.IntRange(0, len(m)-1).Draw(t, "event")], s.box.Replay
			if ev.state == inbox.StateWaiting && rapid.Bool().Draw(t, "discard") {
				ev.state, change = inbox.StateDiscarded, s.box.Discard
			} else {
				ev.Snapshot = ev.Snapshot && ev.state != inbox.StateSuperseded
				ev.state, ev.retrying = inbox.StateWaiting, false
			}
			_, err := change(s.Context(), inbox.EventFilter{ID: ev.ID})
			noError(err)
		},
	})
	for _, ev := range m {
		same(s.event(ev.ID).State, ev.state)
	}
}
