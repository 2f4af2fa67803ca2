package acrelens

// All the code that rests on an assumption about AcreLens is in this file.

import (
	"github.com/backstop/backstop/client/internal/shape"
)

// readBatchAccepted assumes that the stubs are under items or reports, each
// with a report_id. Its result is never nil.
func readBatchAccepted(raw []byte) (*BatchAccepted, error) {
	object := shape.Parse(raw)
	accepted := &BatchAccepted{BatchID: object.ID("batch_id"), Raw: raw}
	stubs, _ := shape.Array(object["items"])
	if len(stubs) == 0 {
		stubs, _ = shape.Array(object["reports"])
	}
	var err error
	for _, stub := range stubs {
		if id := shape.Parse(stub).ID("report_id"); id != "" {
			accepted.ReportIDs = append(accepted.ReportIDs, id)
		} else if err == nil {
			err = shape.Unexpected("a report_id in each stub", stub)
		}
	}
	if accepted.BatchID == "" || len(stubs) == 0 {
		err = shape.Unexpected("a batch_id, and stubs under items or reports", raw)
	}
	return accepted, err
}
