package simulation

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/backstop/backstop/internal/testdb"
	"github.com/backstop/backstop/sandbox"
)

const (
	day   = 24 * time.Hour
	month = 30 * day

	// quiet outlasts the slowest chain: a result 48 hours after its walk, the
	// wait for its webhook, the longest interval between asks, and retries.
	quiet = 6 * day

	// step is how often the partner orders and reconciles. Vendors' events fall
	// on a finer grain, so that many are delivered at once and times often tie.
	step  = 4 * time.Hour
	grain = time.Hour
)

var start = time.Date(2026, time.August, 1, 0, 0, 0, 0, time.UTC)

// A world is the two vendors, the partner, and the dice that drive them.
type world struct {
	scenario
	t       *testing.T
	dice    *rand.Rand
	sandbox *sandbox.Sandbox
	partner *partner
	ledger  ledger

	agenda      map[time.Duration][]func() // by the step that runs them
	orders      []*order                   // not yet accepted
	vendorsDown bool
	keyRevoked  bool
}

// A result is what a run leaves behind.
type result struct {
	evidence evidence
	leftOver []string // what the inbox still owes after the quiet time
	hardships
}

// hardships count what a run went through.
type hardships struct {
	duplicates, mismatches, handlerFailures, unknownOrders, interruptions, restarts, apiCalls int

	took time.Duration
}

func (h hardships) String() string {
	return fmt.Sprintf("duplicates=%d handler_failures=%d unknown_orders=%d restarts=%d api_calls=%d seconds=%.1f",
		h.duplicates, h.handlerFailures, h.unknownOrders, h.restarts, h.apiCalls, h.took.Seconds())
}

func simulate(t *testing.T, db testdb.DB, s scenario) result {
	began := time.Now()
	fakes, err := sandbox.Start(sandbox.Config{Seed: s.seed, Start: start, Senders: 64, PageSize: min(s.size/40, 200), RateLimit: sandbox.NoLimit})
	must(t, err)
	defer fakes.Close()
	fakes.RapidEye.SetListingRefused(s.listingRefused)

	w := &world{
		scenario: s, t: t, dice: rand.New(rand.NewPCG(s.seed, 0)), sandbox: fakes,
		partner: newPartner(t, db, fakes, s), ledger: newLedger(), agenda: map[time.Duration][]func(){},
	}
	defer w.partner.stop()
	w.setOutage(false)
	w.planTrouble()
	w.planWork()

	for now := time.Duration(0); now < month+quiet; now += step {
		for _, do := range w.agenda[now] {
			do()
		}
		w.placeOrders()
		// Deliveries race with polling and handing over, as they do in a server.
		var delivering sync.WaitGroup
		delivering.Go(func() { fakes.Advance(step) })
		err := w.partner.reconcile(t.Context())
		delivering.Wait()
		if err != nil && !w.vendorsDown && !w.keyRevoked && !s.noPoller {
			t.Fatalf("at %s: %v", now, err)
		}
	}

	r := result{leftOver: w.partner.leftOver(), evidence: evidence{
		ledger: w.ledger, listingRefused: s.listingRefused,
		truth: fakes.Events(), charges: fakes.AcreLens.Stats().Charges, effects: w.partner.effects(),
	}}
	w.partner.stop()
	r.hardships = w.partner.hardships
	for _, stats := range []sandbox.Stats{fakes.RapidEye.Stats(), fakes.AcreLens.Stats()} {
		for _, calls := range stats.Calls {
			r.apiCalls += calls
		}
	}
	r.took = time.Since(began)
	return r
}

// at has do run at the start of the step that holds the given time.
func (w *world) at(when time.Duration, do func()) {
	when = when.Truncate(step)
	w.agenda[when] = append(w.agenda[when], do)
}

// within returns a random time on the grain, from zero up to but not including limit.
func (w *world) within(limit time.Duration) time.Duration {
	return time.Duration(w.dice.Int64N(int64(limit))).Truncate(grain)
}

func (w *world) chance(p float64) bool { return w.dice.Float64() < p }

func (w *world) setOutage(down bool) {
	w.vendorsDown = down
	faults := sandbox.Faults{
		Drop: 0.2, Duplicate: 0.15, Reorder: 0.1, Unreachable: 0.05, Outage: down, FailReport: 0.08,
		// Some delayed webhooks come after the poller has given up on them.
		Delay: 0.05, DelayBy: 36 * time.Hour,
		// A 429 costs a second of real time, so a run has only a few.
		API: sandbox.RequestFaults{Error: 0.05, ErrorAfter: 0.05, Cut: 0.02, Throttle: 0.5 / float64(w.size)},
	}
	must(w.t, w.sandbox.RapidEye.SetFaults(faults))
	must(w.t, w.sandbox.AcreLens.SetFaults(faults))
}

// planTrouble gives each incident a time of its own, so that they overlap
// differently on each seed.
func (w *world) planTrouble() {
	rapidEye, acreLens, p := w.sandbox.RapidEye, w.sandbox.AcreLens, w.partner
	spell := func(length time.Duration, set func(on bool)) {
		from := day + w.within(month-day-length)
		w.at(from, func() { set(true) })
		w.at(from+length, func() { set(false) })
	}

	// 40 hours outlast both vendors' retries. The secrets are rotated outside
	// them, where there is a receiver to refuse a signature.
	down := 10*day + w.within(6*day)
	w.at(down, p.stop)
	w.at(down+40*time.Hour, p.start)

	spell(12*time.Hour, w.setOutage)
	spell(12*time.Hour, rapidEye.SetPaused)
	for home := range homes / 10 {
		spell(4*day, func(off bool) { rapidEye.SetHomeOff(homeID(home), off) })
	}

	// RapidEye signs with both secrets for a week, and AcreLens with the new one alone.
	rotated := day + w.within(6*day)
	w.at(rotated, func() { rapidEye.RotateSecret() })
	w.at(rotated+2*day, func() { p.cfg.RapidEye.Secret = rapidEye.Secret(); p.restart() })
	rotated = 19*day + w.within(9*day)
	w.at(rotated, func() { acreLens.RotateSecret() })
	w.at(rotated+day, func() { p.cfg.AcreLens.Secret = acreLens.Secret(); p.restart() })

	// The old key is revoked before the new one is deployed, as after a leak.
	spell(12*time.Hour, func(revoked bool) {
		if w.keyRevoked = revoked; revoked {
			rapidEye.RotateKey()
			must(w.t, rapidEye.RevokeKey(p.cfg.RapidEye.API.Key))
		} else {
			p.cfg.RapidEye.API.Key = rapidEye.Key()
			p.restart()
		}
	})

	for range 10 {
		when, after := w.within(month), 1+w.dice.IntN(w.size/200)
		w.at(when, func() { p.interruptAfter.Store(int64(after)) })
		w.at(when+step, p.restart)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
