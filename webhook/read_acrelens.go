package webhook

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/backstop/backstop/inbox"
)

// X-AcreLens-Event is not signed, so only this much of it is kept.
const longestType = 128

// ReadAcreLens returns the records for an authentic AcreLens body: one, or for
// a batch its own and then one for each finished report in it. It never fails.
// The first record shares body's bytes.
//
// eventHeader is X-AcreLens-Event, which is not signed. If it is empty or a
// documented type, the body alone says what the event is. Any other value makes
// an event of that type, known by the hash of the type and the body, so that it
// cannot take another event's place.
func ReadAcreLens(body []byte, eventHeader string, source inbox.Source) []inbox.Record {
	record := inbox.Record{Vendor: AcreLens, Type: TypeUnknown, Source: source, Body: body}
	named := withoutRepeats(strings.TrimSpace(eventHeader))
	switch strings.ToLower(named) {
	case "", TypeReportCompleted, TypeReportFailed, TypeBatchCompleted:
	default:
		record.Type = strings.Clone(named[:min(len(named), longestType)])
		record.ID = hashID(AcreLens, record.Type+"\n", body)
		return []inbox.Record{record}
	}

	f := readAcreLensFields(parseJSON(body))
	if report, ok := f.asReport(record); ok {
		return []inbox.Record{report}
	}
	if f.batch == "" || !f.items.IsArray() {
		record.ID = hashID(AcreLens, "", body)
		return []inbox.Record{record}
	}

	batch := f.closing(record, TypeBatchCompleted, BatchWatch(f.batch))
	records := []inbox.Record{batch}
	f.items.ForEach(func(_, item gjson.Result) bool {
		// An item that is no finished report stays in the batch's body only.
		if report, ok := readAcreLensFields(item).asReport(record); ok {
			report.Parent, report.Body = batch.ID, []byte(item.Raw)
			records = append(records, report)
		}
		return true
	})
	return records
}

type acreLensFields struct {
	report, batch, status, reference string
	items                            gjson.Result
}

func readAcreLensFields(body gjson.Result) (f acreLensFields) {
	eachField(body, func(name string, value gjson.Result) {
		switch name {
		case "report_id":
			f.report = text(value)
		case "batch_id":
			f.batch = text(value)
		case "status":
			f.status = text(value)
		case "items":
			f.items = value
		case "metadata":
			// A map's keys, unlike a struct's fields, must match exactly.
			value.ForEach(func(key, entry gjson.Result) bool {
				if key.Str == ReferenceKey {
					f.reference = text(entry)
				}
				return true
			})
		}
	})
	return f
}

func (f acreLensFields) asReport(record inbox.Record) (inbox.Record, bool) {
	switch {
	case f.report == "":
	case strings.EqualFold(f.status, "completed"):
		return f.closing(record, TypeReportCompleted, ReportWatch(f.report)), true
	case strings.EqualFold(f.status, "failed"):
		return f.closing(record, TypeReportFailed, ReportWatch(f.report)), true
	}
	return record, false
}

// closing makes record the final event of what key names.
func (f acreLensFields) closing(record inbox.Record, eventType string, key inbox.WatchKey) inbox.Record {
	record.ID = RecordID(AcreLens, eventType, key.ID)
	record.Type = eventType
	record.Subject = key.String()
	record.Watches = []inbox.Watch{{WatchKey: key, Has: inbox.AllParts, Reference: f.reference}}
	return record
}
