package acrelens_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/client/acrelens"
)

func Example() {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			fmt.Fprint(w, `{"report_id":"rpt_1","status":"authorized"}`)
			return
		}
		fmt.Fprint(w, `{"report_id":"rpt_1","status":"completed","scores":{"overall":74}}`)
	}))
	defer api.Close()
	ctx := context.Background()
	land, err := acrelens.New(client.Config{Key: "al_test_example", BaseURL: api.URL})
	if err != nil {
		log.Panic(err)
	}

	parcel := acrelens.AnalyzeRequest{Address: "9 Juniper Flat", State: "NM", Mode: acrelens.ModeOffGrid, Acreage: new(11.25)}
	order, err := land.Analyze(ctx, parcel, "listing-9")
	if err != nil {
		log.Panic(err)
	}
	report, err := land.WaitForReport(ctx, order.ReportID)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(report.ReportID, report.Status, *report.Scores.Overall)
	// Output: rpt_1 completed 74
}

func ExampleAnalyzeRequest_Validate() {
	fmt.Println(acrelens.AnalyzeRequest{Address: "9 Juniper Flat", State: "Utah", Mode: acrelens.ModeOffGrid}.Validate())
	// Output: acrelens POST /v1/analyze: invalid request: state is "UTAH": give its two letters, such as NM
}

func ExampleReadBatchAccepted() {
	stored := []byte(`{"batch_id":"bat_1","items":[{"report_id":"rpt_1"},{"report_id":"rpt_2"}]}`)
	batch, err := acrelens.ReadBatchAccepted(stored)
	fmt.Println(batch.BatchID, batch.ReportIDs, err)
	// Output: bat_1 [rpt_1 rpt_2] <nil>
}
