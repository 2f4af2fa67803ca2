package simulation

// The oracle uses nothing of Backstop's: no import but the sandbox, and no read of the inbox's tables.

import (
	"fmt"
	"strings"
	"time"

	"github.com/backstop/backstop/sandbox"
)

const (
	recorded       = "inspection.recording_completed"
	batchCompleted = "batch.completed"

	// rapidEyeRetries is how long a watched task is left to its webhooks.
	rapidEyeRetries = 14*time.Hour + 36*time.Minute
)

// evidence is all that the oracle sees.
type evidence struct {
	ledger
	listingRefused bool
	truth          []sandbox.Event
	charges        int
	effects        []effect // in the order of handling
}

// A ledger is what the partner and its cleaners did.
type ledger struct {
	workspaces map[string]bool      // watched
	tasks      map[task]time.Time   // watched, and since when
	begun      map[string]time.Time // since when the API has shown each inspection
	references map[string]string    // of each watched report and batch; empty if ordered elsewhere
	ordered    int                  // reports, through Backstop
	outside    int                  // reports ordered elsewhere
	reordered  []string             // references that gave other ids when submitted again
}

func newLedger() ledger {
	return ledger{
		workspaces: map[string]bool{}, tasks: map[task]time.Time{},
		begun: map[string]time.Time{}, references: map[string]string{},
	}
}

type task struct{ workspace, id string }

// A fact names one thing that happened.
type fact struct {
	eventType, id string
	revision      int
}

func factOf(e sandbox.Event) fact { return fact{e.Type, e.ID, e.Revision} }

// details are what a handler must be told of a fact.
type details struct {
	workspace, task, reference string
	at                         int64 // RapidEye's own time, in seconds
	items, failed              int   // of a batch
}

// An effect is one row that a handler committed.
type effect struct {
	fact
	details
	polled, late bool
}

type fault string

const (
	missing   fault = "missing"
	doubled   fault = "doubled"
	invented  fault = "invented"
	overpaid  fault = "overpaid"
	mismarked fault = "mismarked"
	backwards fault = "backwards"
)

// A share counts events outside the promise, and those of them that never reached a handler.
type share struct{ lost, of int }

type verdict struct {
	faults map[fault][]string

	inspections, reports                 int
	covered, recovered, late, superseded int
	walks, unwatched, revisions          share
}

func (v *verdict) blame(f fault, format string, args ...any) {
	v.faults[f] = append(v.faults[f], fmt.Sprintf(format, args...))
}

func (v verdict) String() string {
	line := fmt.Sprintf("inspections=%d reports=%d covered=%d recovered=%d late=%d", v.inspections, v.reports, v.covered, v.recovered, v.late)
	for _, f := range []fault{missing, doubled, invented, overpaid, mismarked, backwards} {
		line += fmt.Sprintf(" %s=%d", f, len(v.faults[f]))
	}
	return line + fmt.Sprintf(" lost_stages=%d/%d lost_reports=%d/%d lost_revisions=%d/%d superseded=%d",
		v.walks.lost, v.walks.of, v.unwatched.lost, v.unwatched.of, v.revisions.lost, v.revisions.of, v.superseded)
}

func judge(e evidence) verdict {
	v := verdict{faults: map[fault][]string{}}
	handled, revisions := v.checkEffects(e)
	promised := promisedInspections(e)
	for _, event := range e.truth {
		if isHistory(event) {
			continue
		}
		_, covered := e.references[event.ID]
		apart := &v.unwatched
		switch family, _, _ := strings.Cut(event.Type, "."); family {
		case "inspection":
			covered, apart = promised[event.ID], &v.walks
			v.inspections += count(event.Type == recorded)
		case "reservation":
			apart = &v.revisions
		case "report":
			v.reports++
		}
		if covered {
			v.covered++
		} else {
			apart.of++
		}
		switch {
		case handled[factOf(event)]:
		case event.Acknowledged && revisions[event.ID] > event.Revision:
			v.superseded++
		case covered || event.Acknowledged: // what was answered 200 is owed, watched or not
			v.blame(missing, "%+v", event)
		default:
			apart.lost++
		}
	}

	if e.charges != e.ordered || v.reports != e.ordered+e.outside {
		v.blame(overpaid, "%d reports were ordered, %d made and %d paid for", e.ordered, v.reports-e.outside, e.charges)
	}
	for _, reference := range e.reordered {
		v.blame(overpaid, "%s gave other ids the second time", reference)
	}
	return v
}

// checkEffects holds each effect against the truth. It returns the facts that
// were handled, and each reservation's highest revision among them.
func (v *verdict) checkEffects(e evidence) (handled map[fact]bool, revisions map[string]int) {
	truth := trueDetails(e)
	handled, revisions = map[fact]bool{}, map[string]int{}
	furthest := map[task]place{}
	for _, got := range e.effects {
		want, happened := truth[got.fact]
		switch {
		case !happened:
			v.blame(invented, "%+v never happened, or is history", got)
			continue
		case handled[got.fact]:
			v.blame(doubled, "%+v", got)
			continue
		case got.details != want:
			v.blame(invented, "%+v should have %+v", got, want)
		}
		handled[got.fact] = true
		v.recovered += count(got.polled)

		var late bool
		if want.task != "" {
			subject, here := task{want.workspace, want.task}, place{want.at, got.eventType != recorded}
			if late = here.before(furthest[subject]); !late {
				furthest[subject] = here
			}
		}
		if v.late += count(late); got.late != late {
			v.blame(mismarked, "%+v", got)
		}
		if got.revision < revisions[got.id] {
			v.blame(backwards, "%+v came after revision %d", got, revisions[got.id])
		} else if got.revision > 0 {
			revisions[got.id] = got.revision
		}
	}
	return handled, revisions
}

// A place orders a task's events: by time, and in one second recordings before results.
type place struct {
	at     int64
	result bool
}

func (p place) before(q place) bool { return p.at < q.at || p.at == q.at && !p.result && q.result }

func trueDetails(e evidence) map[fact]details {
	truth := make(map[fact]details, len(e.truth))
	for _, event := range e.truth {
		if isHistory(event) {
			continue
		}
		d := truth[factOf(event)]
		d.workspace, d.task, d.reference = event.WorkspaceID, event.TaskID, e.references[event.ID]
		if event.Vendor == "rapideye" {
			d.at = event.At.Unix()
		}
		truth[factOf(event)] = d
		if event.BatchID != "" {
			id := fact{eventType: batchCompleted, id: event.BatchID}
			batch := truth[id]
			batch.items++
			batch.failed += count(event.Type == "report.failed")
			truth[id] = batch
		}
	}
	return truth
}

// promisedInspections returns the inspections that something pointed to.
func promisedInspections(e evidence) map[string]bool {
	promised, heardTask, heardWorkspace := map[string]bool{}, map[task]bool{}, map[string]bool{}
	firstBegun := map[task]time.Time{}
	for _, event := range e.truth {
		if event.TaskID == "" {
			continue
		}
		id := task{event.WorkspaceID, event.TaskID}
		if first, ok := firstBegun[id]; !ok || e.begun[event.ID].Before(first) {
			firstBegun[id] = e.begun[event.ID]
		}
		if event.Acknowledged {
			promised[event.ID], heardTask[id], heardWorkspace[id.workspace] = true, true, true
		}
	}
	for _, event := range e.truth {
		if event.TaskID == "" {
			continue
		}
		id, begun := task{event.WorkspaceID, event.TaskID}, e.begun[event.ID]
		swept := !e.listingRefused && (e.workspaces[id.workspace] || heardWorkspace[id.workspace])
		// A task's watch ends with its first webhook, or with the first answer that
		// shows a walk. That answer holds the first walk, and all begun during the wait.
		since, watched := e.tasks[id]
		asked := watched && !heardTask[id] && (begun.Equal(firstBegun[id]) || begun.Before(since.Add(rapidEyeRetries)))
		if swept || asked {
			promised[event.ID] = true
		}
	}
	return promised
}

// isHistory reports whether the event came before the partner adopted Backstop.
func isHistory(e sandbox.Event) bool { return e.At.Before(start) }

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
