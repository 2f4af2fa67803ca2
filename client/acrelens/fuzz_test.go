package acrelens

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/backstop/backstop/client"
)

// Each reader gives what identifies its answer, or ErrUnexpectedShape.
func FuzzReaders(f *testing.F) {
	f.Add([]byte(`{"report_id":"r","status":"completed","scores":{"overall":"A"},"estimated_costs":{"well":{"low":1}}}`))
	f.Add([]byte(`{"batch_id":7,"reports":[{"report_id":"r"},null]}`))
	f.Add([]byte(`null`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		check := func(reader string, err error, identified func() bool) {
			if err == nil && (!json.Valid(raw) || !identified()) || err != nil && !errors.Is(err, client.ErrUnexpectedShape) {
				t.Errorf("%s: %q gave %v", reader, raw, err)
			}
		}
		report, err := readReport(client.Response{Status: 200, Body: raw}, "r")
		check("report", err, func() bool { return report.Status != "" && bytes.Equal(report.Raw, raw) })
		one, err := ReadAnalyzeAccepted(raw)
		check("analyze", err, func() bool { return one.ReportID != "" })
		batch, err := ReadBatchAccepted(raw)
		check("batch", err, func() bool {
			return batch.BatchID != "" && len(batch.ReportIDs) > 0 && !slices.Contains(batch.ReportIDs, "")
		})
	})
}
