package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/client/acrelens"
)

func ExampleError() {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		http.Error(w, `{"error":{"code":"rate_limit_exceeded"},"request_id":"req_7"}`, http.StatusTooManyRequests)
	}))
	defer api.Close()
	land, err := acrelens.New(client.Config{Key: "al_test_example", BaseURL: api.URL})
	if err != nil {
		log.Panic(err)
	}

	_, err = land.GetReport(context.Background(), "rpt_1")
	if failure, ok := errors.AsType[*client.Error](err); ok && errors.Is(err, client.ErrRateLimited) {
		fmt.Println(failure.Status, failure.Code, failure.RequestID, failure.RetryAfter)
	}
	// Output: 429 rate_limit_exceeded req_7 1h0m0s
}
