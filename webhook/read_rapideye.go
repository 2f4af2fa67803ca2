package webhook

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/backstop/backstop/inbox"
)

// ReadRapidEye returns the record for an authentic RapidEye body: its identity,
// subject and order, and the watches that it affects. It never fails: a body
// that lacks its type's id is known by its event_id, or else by its hash. The
// record shares body's bytes.
func ReadRapidEye(body []byte, source inbox.Source) []inbox.Record {
	var f rapidEyeFields
	f.read(parseJSON(body))

	record := inbox.Record{Vendor: RapidEye, Type: cmp.Or(f.eventType, TypeUnknown), Source: source, Body: body}
	switch part := inspectionPart(f.eventType); {
	case part != 0 && f.inspection != "":
		f.describeInspection(&record, part)
	case f.event != "":
		record.ID = RecordID(RapidEye, TypeUnknown, f.event)
	default:
		record.ID = hashID(RapidEye, "", body)
	}

	if strings.HasPrefix(f.eventType, reservationFamily) && f.reservation != "" {
		record.Subject = inbox.WatchKey{Vendor: RapidEye, Kind: "reservation", Scope: f.workspace, ID: f.reservation}.String()
		record.Order = revisionOrder(f.revision)
		record.Snapshot = true
	}
	if strings.HasPrefix(f.eventType, inspectionFamily) && source == inbox.SourceWebhook && f.workspace != "" {
		record.Watches = append(record.Watches, inbox.Watch{WatchKey: WorkspaceWatch(f.workspace), Standing: true})
	}
	return []inbox.Record{record}
}

type rapidEyeFields struct {
	event, eventType            string
	workspace, task, inspection string
	recordedAt, completedAt     string
	reservation, revision       string
}

func (f *rapidEyeFields) read(body gjson.Result) {
	eachField(body, func(name string, value gjson.Result) {
		switch name {
		case "event_id":
			f.event = text(value)
		case "event_type":
			f.eventType = text(value)
		case "workspace_id":
			f.workspace = text(value)
		case "task_id":
			f.task = text(value)
		case "inspection_id":
			f.inspection = text(value)
		case "recorded_at":
			f.recordedAt = text(value)
		case "completed_at":
			f.completedAt = text(value)
		case "reservation":
			eachField(value, f.readReservation)
		}
	})
}

func (f *rapidEyeFields) readReservation(name string, value gjson.Result) {
	switch name {
	case "reservation_id":
		f.reservation = text(value)
	case "revision":
		f.revision = text(value)
	}
}

// inspectionPart returns the half of an inspection that a type reports, or 0.
func inspectionPart(eventType string) inbox.Parts {
	switch eventType {
	case TypeInspectionRecordingCompleted:
		return inbox.FirstPart
	case TypeInspectionCompleted, TypeInspectionFailed:
		return inbox.SecondPart
	}
	return 0
}

func (f *rapidEyeFields) describeInspection(record *inbox.Record, part inbox.Parts) {
	own, task := InspectionWatch(f.workspace, f.inspection), TaskWatch(f.workspace, f.task)
	subject := task
	if f.task == "" {
		subject = own
	}
	record.ID = RecordID(RapidEye, f.eventType, f.inspection)
	record.Subject = subject.String()
	record.Order = f.inspectionOrder(part)

	if f.workspace == "" {
		return // the API cannot be asked without one
	}
	record.Watches = append(make([]inbox.Watch, 0, 2), inbox.Watch{WatchKey: own, Has: part, Detail: f.task})
	if record.Source == inbox.SourceWebhook && f.task != "" {
		record.Ends = []inbox.WatchKey{task}
	}
}

// inspectionOrder doubles the time, to put a recording before a result of the
// same instant.
func (f *rapidEyeFields) inspectionOrder(part inbox.Parts) int64 {
	if part == inbox.FirstPart {
		if micros, ok := unixMicros(f.recordedAt); ok {
			return micros * 2
		}
		return inbox.OrderFirst
	}
	if micros, ok := unixMicros(f.completedAt); ok {
		return micros*2 + 1
	}
	return inbox.OrderLast
}

// RFC 3339 and its neighbours in ISO 8601. A time with no zone is taken as UTC.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05"}

// unixMicros takes 1970 and before for a placeholder, not a time.
func unixMicros(spelled string) (int64, bool) {
	spelled = strings.Replace(strings.ToUpper(strings.TrimSpace(spelled)), " ", "T", 1)
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, spelled); err == nil {
			return t.UnixMicro(), t.UnixMicro() > 0
		}
	}
	return 0, false
}

// revisionOrder adds one, since revision 0 must not be taken for none.
func revisionOrder(spelled string) int64 {
	if whole, fraction, _ := strings.Cut(spelled, "."); strings.Trim(fraction, "0") == "" {
		spelled = whole
	}
	revision, err := strconv.ParseInt(spelled, 10, 64)
	if err != nil || revision < 0 || revision >= inbox.OrderLast-1 {
		return inbox.OrderFirst
	}
	return revision + 1
}
