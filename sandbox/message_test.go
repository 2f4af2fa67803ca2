package sandbox_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/backstop/backstop/sandbox"
)

func TestSamples(t *testing.T) {
	for _, eventType := range sandbox.SampleTypes() {
		first, second := must(sandbox.Sample(eventType)), must(sandbox.Sample(" "+strings.ToUpper(eventType)))
		sent := arrival{header: must(first.Sign(epoch, "a secret")), body: gjson.ParseBytes(first.Body)}
		equal(t, "type", sent.eventType(), eventType)
		equal(t, "id", sent.header.Get("Webhook-Id"), sent.body.Get("event_id").Str)
		const ids = "[event_id,report_id,batch_id]"
		if sent.body.Get(ids).Raw == gjson.GetBytes(second.Body, ids).Raw {
			t.Errorf("two samples of %s have the same id", eventType)
		}
	}
	_, err := sandbox.Sample("report.done")
	refused(t, err, "report.completed")
	_, err = must(sandbox.Sample("report.failed")).Sign(epoch, "one", "two")
	refused(t, err, "with one")
}
