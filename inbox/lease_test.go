package inbox_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/backstop/backstop/inbox"
)

// Leases run on real time. This one leaves a busy machine half a second of slack.
const shortLease = 3 * time.Second

var alone = inbox.WorkerConfig{Concurrency: 1}

func (s *suite) leaseEnd(table string) time.Time {
	return time.UnixMicro(s.number("SELECT max(lease_until) FROM " + table))
}

// awaitRenewals returns once the first lease would have run out.
func (s *suite) awaitRenewals(table string) {
	first := s.leaseEnd(table)
	eventually(s, "the lease is renewed", func() bool { return s.leaseEnd(table).Sub(first) >= shortLease })
}

func TestLeasesAreRenewedAndEndTheWorkBeforeTheyRunOut(t *testing.T) {
	each(t, func(s *suite) {
		handler, calls := s.stepped()
		s.add(record("a"))
		s.run(s.box, handler, alone)
		first := receive(s, calls)
		pass, endPass := s.startPass(s.box)

		s.awaitRenewals("backstop_queue")
		ok(s, errors.Join(first.ctx.Err(), pass.Err()))
		s.handsOver()

		tx := s.hold("UPDATE backstop_vendors SET token = token")
		_, err := tx.ExecContext(s.Context(), "UPDATE backstop_queue SET token = token")
		ok(s, err)
		ends := map[context.Context]time.Time{first.ctx: s.leaseEnd("backstop_queue"), pass: s.leaseEnd("backstop_vendors")}
		left := make(chan time.Duration, len(ends))
		for ctx, end := range ends {
			context.AfterFunc(ctx, func() { left <- time.Until(end) })
		}
		for range ends {
			if left := receive(s, left); left <= 0 {
				s.Errorf("work was stopped %s after its lease ran out", -left)
			}
		}
		is(s, context.Cause(first.ctx), inbox.ErrLeaseLost)
		ok(s, tx.Rollback())
		is(s, endPass(pass.Err()), inbox.ErrLeaseLost)

		// The stopped attempt does not count, and the worker goes on.
		first.result <- first.ctx.Err()
		equal(s, receive(s, calls).Attempts, 1)
	}, inbox.WithLease(shortLease))
}

// steal has the lease on the one event run out, and another worker take it.
func (s *suite) steal() call {
	handler, calls := s.stepped()
	s.run(s.open(), handler, alone)
	eventually(s, "another worker has the event", func() bool {
		s.exec("UPDATE backstop_queue SET lease_until = 0 WHERE crashes = 0")
		return len(calls) > 0
	})
	return <-calls
}

func TestAWorkerThatLostItsLeaseIsFencedOut(t *testing.T) {
	for name, result := range map[string]error{"success": nil, "failure": errDown, "death": inbox.Permanent(errDown)} {
		t.Run(name, func(t *testing.T) {
			each(t, func(s *suite) {
				handler, calls := s.stepped()
				s.add(record("a"))
				stop := s.run(s.box, handler, inbox.WorkerConfig{
					Concurrency: 1, OnDead: func(context.Context, inbox.Event) { s.Error("OnDead was called") },
				})
				first, before := receive(s, calls), s.event("a")
				second := s.steal()
				equal(s, second.Attempts, 2)

				is(s, inbox.Complete(s.Context(), s.box.DB(), first.Event), inbox.ErrLeaseLost)
				first.result <- result
				ok(s, stop())
				equal(s, s.event("a"), before)
				s.handsOver()

				second.result <- nil
				s.awaitState("a", inbox.StateDone)
			})
		})
	}
}

func TestALostLeaseIsNotRenewed(t *testing.T) {
	each(t, func(s *suite) {
		handler, calls := s.stepped()
		s.add(record("a"))
		s.run(s.box, handler, alone)
		first := receive(s, calls)
		s.steal()
		theirs := s.leaseEnd("backstop_queue")
		receive(s, first.ctx.Done())
		is(s, context.Cause(first.ctx), inbox.ErrLeaseLost)
		if s.leaseEnd("backstop_queue").Before(theirs) {
			s.Error("the first worker put its shorter lease in place of the second's")
		}
	}, inbox.WithLease(shortLease))
}

func TestDrainHandsOverEveryEventThatCrashesLeft(t *testing.T) {
	each(t, func(s *suite) {
		s.add(record("a"), record("b"), record("c"))
		s.exec("UPDATE backstop_queue AS q SET token = 1, crashes = 1, seq = (SELECT seq FROM backstop_events WHERE id = q.subject)")
		equal(s, s.drainWith(succeed, inbox.WorkerConfig{}), inbox.Tally{Done: 3})
		equal(s, s.event("c").Attempts, 3)
	})
}

// startPass returns a running pass's context, and a function that gives it its result.
func (s *suite) startPass(box *inbox.Inbox) (context.Context, func(error) error) {
	started, result, ended := make(chan context.Context), make(chan error), make(chan error)
	go func() {
		ended <- box.Pass(s.Context(), vendor, time.Minute, func(ctx context.Context) error {
			started <- ctx
			return <-result
		})
	}()
	return receive(s, started), func(err error) error {
		result <- err
		return receive(s, ended)
	}
}

func TestOneProcessPollsAtATime(t *testing.T) {
	each(t, func(s *suite) {
		other := s.open()
		pass := func(vendor string, result error) error {
			return other.Pass(s.Context(), vendor, time.Minute, func(context.Context) error { return result })
		}
		_, end := s.startPass(s.box)
		is(s, pass(vendor, nil), inbox.ErrLeaseHeld)
		ok(s, pass("other", nil))
		s.add(record("a"))
		s.handsOver("a")
		ok(s, end(nil))

		s.advance(time.Hour)
		is(s, pass(vendor, errDown), errDown)
		status := s.status()
		equal(s, []any{status.LastGoodPass, status.PassError, status.Wait}, []any{epoch, errDown.Error(), time.Minute})
		ok(s, pass(vendor, nil))

		// An interrupted pass frees the lease, and is neither good nor failed.
		ctx, interrupt := context.WithCancel(s.Context())
		is(s, other.Pass(ctx, vendor, 0, func(ctx context.Context) error { interrupt(); return ctx.Err() }), context.Canceled)
		equal(s, s.status().PassError, "")

		// A pass whose lease went to another records nothing, and frees nothing.
		_, end = s.startPass(s.box)
		s.exec("UPDATE backstop_vendors SET lease_until = 0")
		_, endOther := s.startPass(other)
		is(s, end(errDown), errDown)
		equal(s, s.status().PassError, "")
		is(s, pass(vendor, nil), inbox.ErrLeaseHeld)
		ok(s, endOther(nil))
	})
}
