package inbox_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/internal/testdb"
)

var kills = flag.Int("kills", 6, "how many processes TestCrashes kills on each database")

func TestCrashes(t *testing.T) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		newSuite(t, testdb.SQLite(t)).crash(func() error { return nil })
	})
	t.Run("postgres", func(t *testing.T) {
		// The machine stays up, so what was written needs no fsync to survive.
		server := testdb.Private(t, "fsync=off")
		newSuite(t, server.DB(t)).crash(server.Restart)
	})
}

func (s *suite) crash(restartDatabase func() error) {
	s.exec(createEffects)
	journal := newJournal(s)
	spec := replicaSpec{Location: s.db.Location, Handler: "effect", Journal: journal.path, Lease: 2 * time.Second, MaxAttempts: 1000}
	load := &load{acknowledged: map[string]bool{}}
	for i := range load.replicas {
		load.replicas[i].Store(startReplica(s, spec))
	}
	ctx, stopLoad := context.WithCancel(s.Context())
	defer stopLoad()
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() { load.send(ctx) })
	}

	progress := func() {
		goal := load.count() + 5 + rand.N(20)
		eventually(s, "deliveries are acknowledged", func() bool { return load.count() >= goal })
	}
	for kill := range *kills {
		if progress(); kill == *kills/2 {
			ok(s, restartDatabase())
			progress()
		}
		victim := &load.replicas[rand.N(len(load.replicas))]
		victim.Load().kill()
		victim.Store(startReplica(s, spec))
	}
	stopLoad()
	senders.Wait()

	s.box = s.open() // the old connections did not survive the restart
	// Only a stall is a failure: a long run may leave a long backlog.
	for left := int64(-1); left != 0; {
		before := left
		eventually(s, "the backlog shrinks", func() bool {
			left = s.number("SELECT count(*) FROM backstop_events WHERE state = 'waiting'")
			return left != before
		})
	}
	for i := range load.replicas {
		ok(s, load.replicas[i].Load().stop())
	}

	effects := s.effects()
	for id := range load.acknowledged {
		if effects[id] == 0 {
			s.Errorf("%s was acknowledged and had no effect", id)
		}
	}
	for id, times := range effects {
		if times > 1 {
			s.Errorf("%s took effect %d times", id, times)
		}
	}
	equal(s, s.number("SELECT count(*) FROM backstop_events"), int64(len(effects)))
	started, cutShort := s.checkNoOverlap(journal)
	s.Logf("%d kills; %d deliveries, %d not acknowledged; %d events acknowledged, %d took effect; %d handler runs, %d cut short",
		*kills, load.sent.Load(), load.failed.Load(), len(load.acknowledged), len(effects), started, cutShort)
}

func (s *suite) effects() map[string]int {
	rows := must(s.box.DB().QueryContext(s.Context(), "SELECT id FROM effects"))
	defer rows.Close()
	effects := map[string]int{}
	for rows.Next() {
		var id string
		ok(s, rows.Scan(&id))
		effects[id]++
	}
	ok(s, rows.Err())
	return effects
}

// checkNoOverlap fails if a run still held its lease after a later run of its subject began.
func (s *suite) checkNoOverlap(journal journal) (started, cutShort int) {
	latest := map[string]entry{}
	for _, e := range journal.entries() {
		if !e.Ended {
			latest[e.Subject] = e
			started++
			cutShort++
			continue
		}
		cutShort--
		if other := latest[e.Subject]; e.Leased && other.Run != e.Run {
			s.Errorf("%s began while %s held their subject", other.ID, e.ID)
		}
	}
	return started, cutShort
}

// A load delivers a few events to each subject, each about twice, to any replica.
type load struct {
	replicas     [3]atomic.Pointer[replica]
	sent, failed atomic.Int64

	mu           sync.Mutex
	acknowledged map[string]bool
}

func (l *load) send(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(rand.N(50 * time.Millisecond)) {
		n := l.sent.Add(1)/2 + rand.N[int64](4)
		d := result(fmt.Sprint(n/8), fmt.Sprint(n), epoch.Add(time.Duration(n)*time.Second).Format(time.RFC3339))
		if deliver(l.replicas[rand.N(len(l.replicas))].Load().url, d) != http.StatusOK {
			l.failed.Add(1)
			continue
		}
		l.mu.Lock()
		l.acknowledged[d.id()] = true
		l.mu.Unlock()
	}
}

func (l *load) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acknowledged)
}

func TestAnEventThatKillsItsProcessGoesDeadAlone(t *testing.T) {
	each(t, func(s *suite) {
		const maxAttempts = 4
		for _, id := range []string{"a", "b", "poison", "c", "d", "e"} {
			s.add(report(id).read(inbox.SourceWebhook))
		}
		journal := newJournal(s)
		spec := replicaSpec{Location: s.db.Location, Handler: "poison", Journal: journal.path, MaxAttempts: maxAttempts}
		for finished := false; !finished; {
			r, died := startReplica(s, spec), make(chan error, 1)
			go func() { died <- r.wait() }()
			eventually(s, "the process died or finished", func() bool {
				finished = s.number("SELECT count(*) FROM backstop_queue") == 0
				return finished || len(died) > 0
			})
			s.exec("UPDATE backstop_queue SET lease_until = 0")
		}
		poison := s.event(report("poison").id())
		equal(s, []any{poison.State, poison.Attempts}, []any{inbox.StateDead, maxAttempts})
		contains(s, poison.LastError, "the process died")
		equal(s, journal.starts()[poison.ID], maxAttempts)
		equal(s, s.number("SELECT count(*) FROM backstop_events WHERE state = 'done'"), 5)
	})
}
