package webhook_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/webhook"
)

var (
	inspectionTypes = rapid.SampledFrom([]string{webhook.TypeInspectionRecordingCompleted, webhook.TypeInspectionCompleted, webhook.TypeInspectionFailed})
	anyID           = rapid.StringN(1, 8, -1)
	collidingID     = rapid.StringMatching(`(a|:|%3A){1,2}`)
)

// spell writes fields as a JSON object in a drawn order, spacing and escaping.
func spell(t *rapid.T, fields ...[2]string) string {
	quote := func(s string) string {
		if rapid.Bool().Draw(t, "plain") {
			return string(must(json.Marshal(s)))
		}
		var escaped strings.Builder
		for _, unit := range utf16.Encode([]rune(s)) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
		return `"` + escaped.String() + `"`
	}
	space := rapid.SampledFrom([]string{"", " ", "\r\n\t"}).Draw(t, "space")
	var members []string
	for _, field := range rapid.Permutation(fields).Draw(t, "order") {
		members = append(members, quote(field[0])+space+":"+space+quote(field[1]))
	}
	return space + "{" + strings.Join(members, ","+space) + "}" + space
}

func TestInspectionIdentityIsTypeAndIDAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		eventType, id := inspectionTypes.Draw(t, "type"), anyID.Draw(t, "id")
		body := spell(t, [2]string{"event_type", eventType}, [2]string{"inspection_id", id},
			[2]string{"event_id", anyID.Draw(t, "event")}, [2]string{"note", `"inspection_id":"other"}`})
		source := rapid.SampledFrom([]inbox.Source{inbox.SourceWebhook, inbox.SourcePoll}).Draw(t, "source")
		if got, want := webhook.ReadRapidEye([]byte(body), source)[0].ID, webhook.RecordID(webhook.RapidEye, eventType, id); got != want {
			t.Fatalf("%s has ID %q, want %q", body, got, want)
		}
	})
}

func TestReportIdentityIsTheSameInABatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id, status := anyID.Draw(t, "id"), rapid.SampledFrom([]string{"completed", "failed"}).Draw(t, "status")
		fields := [][2]string{{"report_id", id}, {"status", status}, {"batch_id", "bat_1"}}
		alone := webhook.ReadAcreLens([]byte(spell(t, fields...)), "", inbox.SourcePoll)[0]
		inside := webhook.ReadAcreLens(batchOf(spell(t, fields...)), webhook.TypeBatchCompleted, inbox.SourceWebhook)[1]
		if want := webhook.RecordID(webhook.AcreLens, "report."+status, id); alone.ID != want || inside.ID != want || alone.Subject != inside.Subject {
			t.Fatalf("alone %+v, inside %+v, want ID %q", alone, inside, want)
		}
	})
}

func TestSubjectsAreEqualOnlyForOneTask(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tasks := map[string][2]string{}
		for range 20 {
			task := [2]string{collidingID.Draw(t, "workspace"), collidingID.Draw(t, "task")}
			subject := readRapidEye(fmt.Sprintf(`{"event_type":"inspection.failed","inspection_id":"i","workspace_id":%q,"task_id":%q}`, task[0], task[1])).Subject
			if other, seen := tasks[subject]; seen && other != task {
				t.Fatalf("%q and %q share the subject %s", task, other, subject)
			}
			tasks[subject] = task
		}
	})
}

func TestOrderFollowsTimeThenStage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		order := func(eventType string, at time.Time) int64 {
			spelled := at.In(time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "zone"))).Format(time.RFC3339Nano)
			return readRapidEye(spell(t, [2]string{"event_type", eventType}, [2]string{"inspection_id", "i"},
				[2]string{"recorded_at", spelled}, [2]string{"completed_at", spelled})).Order
		}
		at := time.UnixMicro(rapid.Int64Range(1, 1<<56).Draw(t, "at"))
		later := at.Add(time.Microsecond * time.Duration(rapid.Int64Range(1, 1<<40).Draw(t, "gap")))
		recording, result := order(webhook.TypeInspectionRecordingCompleted, at), order(webhook.TypeInspectionCompleted, at)
		next := order(inspectionTypes.Draw(t, "type"), later)
		if recording <= inbox.OrderFirst || result <= recording || next <= result || next == inbox.OrderLast {
			t.Fatalf("recording %d, its result %d, a later event %d", recording, result, next)
		}
	})
}

func TestOrderFollowsRevision(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		order := func(revision int64) int64 {
			return readRapidEye(fmt.Sprintf(`{"event_type":"reservation.updated","reservation":{"reservation_id":"r","revision":%d}}`, revision)).Order
		}
		revision := rapid.Int64Range(0, 1<<62).Draw(t, "revision")
		if this, next := order(revision), order(revision+1); this <= inbox.OrderFirst || next <= this {
			t.Fatalf("revision %d has order %d, and the next %d", revision, this, next)
		}
	})
}
