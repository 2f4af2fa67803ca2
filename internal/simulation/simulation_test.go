// Package simulation runs Backstop against the sandbox through a month of
// faults, and compares the handler's effects with what really happened.
// See docs/simulation.md.
package simulation

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/backstop/backstop/internal/testdb"
	"github.com/backstop/backstop/webhook"
)

// smallSize is enough for every kind of work to meet every fault.
const smallSize = 600

var (
	sizeFlag    = flag.Int("size", smallSize, "inspections and reports, in all")
	seedsFlag   = flag.String("seeds", "1", "seeds, such as 7, 1-10 or 2,5-6")
	dbFlag      = flag.String("db", "both", "databases: sqlite, postgres or both")
	listingFlag = flag.String("listing", "both", "whether RapidEye lists workspaces: allowed, refused or both")
)

// A scenario is one run's settings.
type scenario struct {
	seed           uint64
	size           int
	listingRefused bool

	// These two break the promise, to show that the oracle notices.
	noPoller, noDeduplication bool
}

func TestSimulation(t *testing.T) {
	if *sizeFlag < smallSize {
		t.Fatalf("-size must be at least %d, for every fault to occur", smallSize)
	}
	open := map[string]func(testing.TB) testdb.DB{"sqlite": testdb.SQLite, "postgres": testdb.Postgres}
	for _, db := range choices(t, "db", *dbFlag, "sqlite", "postgres") {
		for _, listing := range choices(t, "listing", *listingFlag, "allowed", "refused") {
			for _, seed := range seeds(t, *seedsFlag) {
				t.Run(fmt.Sprintf("%s/%s/%d", db, listing, seed), func(t *testing.T) {
					t.Parallel()
					run := simulate(t, open[db](t), scenario{seed: seed, size: *sizeFlag, listingRefused: listing == "refused"})
					v := judge(run.evidence)
					t.Logf("db=%s listing=%s seed=%d %s %s", db, listing, seed, v, run.hardships)
					for fault, cases := range v.faults {
						t.Errorf("%s: %d, such as\n%s", fault, len(cases), strings.Join(cases[:min(len(cases), 5)], "\n"))
					}
					for _, left := range run.leftOver {
						t.Error("not settled:", left)
					}
					// A clean run proves nothing about a fault that never came.
					for name, count := range map[string]int{
						"recovered event": v.recovered, "late event": v.late, "superseded revision": v.superseded,
						"duplicate": run.duplicates, "refused signature": run.mismatches, "interrupted pass": run.interruptions,
						"failing handler": run.handlerFailures, "order of unknown outcome": run.unknownOrders,
					} {
						if count == 0 {
							t.Errorf("the run met no %s", name)
						}
					}
				})
			}
		}
	}
}

func TestWithoutThePollerEventsAreMissing(t *testing.T) {
	t.Parallel()
	v := judge(simulate(t, testdb.SQLite(t), scenario{seed: 1, size: smallSize, noPoller: true}).evidence)
	t.Log(v)
	if len(v.faults[missing]) < v.covered/10 || len(v.faults) != 1 {
		t.Error("want a tenth of the covered events missing or more, and no other fault")
	}
}

func TestWithoutDeduplicationEffectsAreDoubled(t *testing.T) {
	t.Parallel()
	v := judge(simulate(t, testdb.SQLite(t), scenario{seed: 1, size: smallSize, noDeduplication: true}).evidence)
	t.Log(v)
	if len(v.faults[doubled]) < v.covered/20 || len(v.faults[missing]) > 0 {
		t.Error("want a twentieth of the covered events doubled or more, and none missing")
	}
}

func TestTheOracleFindsOneFaultInACleanRun(t *testing.T) {
	t.Parallel()
	clean := simulate(t, testdb.SQLite(t), scenario{seed: 2, size: smallSize}).evidence
	if v := judge(clean); len(v.faults) > 0 {
		t.Fatalf("the run is not clean: %v", v.faults)
	}
	first := func(match func(effect) bool) int { return slices.IndexFunc(clean.effects, match) }
	late := first(func(e effect) bool { return e.late })
	onTime := first(func(e effect) bool { return !e.late && e.task != "" })
	polled := first(func(e effect) bool { return e.polled && e.reference != "" })
	revised := first(func(e effect) bool {
		return e.revision > 0 && first(func(later effect) bool { return later.id == e.id && later.revision > e.revision }) >= 0
	})

	for name, c := range map[string]struct {
		want  fault
		spoil func(*evidence)
	}{
		"a lost effect":     {missing, func(e *evidence) { e.effects = slices.Delete(e.effects, polled, polled+1) }},
		"a second effect":   {doubled, func(e *evidence) { e.effects = append(e.effects, e.effects[polled]) }},
		"a wrong reference": {invented, func(e *evidence) { e.effects[polled].reference = "another" }},
		"a wrong time":      {invented, func(e *evidence) { e.effects[onTime].at++ }},
		"a made-up report": {invented, func(e *evidence) {
			e.effects = append(e.effects, effect{fact: fact{eventType: webhook.TypeReportFailed, id: "rpt_none"}})
		}},
		"a second charge": {overpaid, func(e *evidence) { e.charges++ }},
		"a mark left off": {mismarked, func(e *evidence) { e.effects[late].late = false }},
		"a mark too many": {mismarked, func(e *evidence) { e.effects[onTime].late = true }},
		"an old revision": {backwards, func(e *evidence) {
			e.effects = append(slices.Delete(e.effects, revised, revised+1), clean.effects[revised])
		}},
	} {
		spoiled := clean
		spoiled.effects = slices.Clone(clean.effects)
		c.spoil(&spoiled)
		if v := judge(spoiled); len(v.faults) != 1 || len(v.faults[c.want]) != 1 {
			t.Errorf("%s: got %v, want one %s", name, v.faults, c.want)
		}
	}
}

func choices(t *testing.T, name, choice string, allowed ...string) []string {
	t.Helper()
	if choice == "both" {
		return allowed
	}
	if !slices.Contains(allowed, choice) {
		t.Fatalf("-%s takes %s or both, not %q", name, strings.Join(allowed, ", "), choice)
	}
	return []string{choice}
}

func seeds(t *testing.T, list string) (all []uint64) {
	t.Helper()
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(part), "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if firstErr != nil || lastErr != nil || last < first {
			t.Fatalf("-seeds takes numbers and ranges, such as 2,5-6, not %q", part)
		}
		for seed := first; seed <= last; seed++ {
			all = append(all, seed)
		}
	}
	return all
}
