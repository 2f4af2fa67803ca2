package sandbox

import (
	"cmp"
	"hash/crc32"
	"maps"
)

// order is the body of POST /v1/analyze, and an item of a batch.
type order struct {
	Address     string            `json:"address"`
	State       string            `json:"state"`
	Mode        string            `json:"mode"`
	County      string            `json:"county"`
	Acreage     *float64          `json:"acreage"`
	AskingPrice *float64          `json:"asking_price"`
	Lat         *float64          `json:"lat"`
	Lng         *float64          `json:"lng"`
	WebhookURL  string            `json:"webhook_url"`
	Metadata    map[string]string `json:"metadata"`
}

func sampleOrder(metadata map[string]string) order {
	return order{
		Address: "1 Sandbox Lane", State: "NM", Mode: "off_grid",
		Acreage: new(12.5), AskingPrice: new(48000.0), Metadata: maps.Clone(metadata),
	}
}

// body is a finished report, in a webhook and in the API alike. Its scores follow from its id. The topics
// are those shown for off_grid; the other modes' are unknown, so the sandbox gives them the same.
func (r *report) body() object {
	body := object{"report_id": r.id, "status": "completed", "mode": r.order.Mode}
	if r.failed() {
		body["status"], body["failed_reason"] = "failed", r.outcome.Failure
		return body
	}
	score := func(topic string) int { return 40 + int(crc32.ChecksumIEEE([]byte(r.id+topic))%60) }
	detail := func(topic string) object {
		return object{"score": score(topic), "summary": "A made-up view of " + topic + ".", "details": []string{"Nothing was surveyed."}}
	}
	cost := func(low, high int) object { return object{"low": low, "high": high, "notes": "A made-up range."} }

	subScores, confidence := object{}, object{}
	for _, topic := range []string{"solar", "water", "septic", "building_codes", "access"} {
		subScores[topic], confidence[topic] = score(topic), []string{"high", "medium"}[score(topic)%2]
	}
	buildability := detail("buildability")
	maps.Copy(buildability, object{
		"rv_living_allowed": "conditional", "composting_toilet_allowed": "conditional", "permit_difficulty": "moderate",
	})
	maps.Copy(body, object{
		"property":       r.order.property(),
		"scores":         object{"overall": score("overall"), "sub_scores": subScores},
		"confidence":     confidence,
		"summary":        "A made-up report from the sandbox.",
		"details":        object{"solar": detail("solar"), "water": detail("water"), "buildability": buildability, "access": detail("access")},
		"considerations": []string{"No figure here describes real land."},
		"estimated_costs": object{
			"solar": cost(15000, 28000), "well": cost(8000, 20000), "septic": cost(6000, 18000),
			"road": cost(0, 4000), "permits": cost(1000, 2500), "total_low": 30000, "total_high": 72500,
		},
		"sources":      []object{}, // The shape of an entry is unknown.
		"generated_at": r.outcome.At.Format("2006-01-02T15:04:05.000Z"),
	})
	if r.order.Metadata != nil {
		body["metadata"] = r.order.Metadata
	}
	return body
}

// property echoes the order. That a figure it lacked is left out is assumed.
func (o order) property() object {
	property := object{"address": o.Address, "state": o.State, "county": cmp.Or(o.County, "Sandbox"), "lat": 35.25, "lng": -106.125}
	for name, figure := range map[string]*float64{"lat": o.Lat, "lng": o.Lng, "acreage": o.Acreage, "asking_price": o.AskingPrice} {
		if figure != nil {
			property[name] = *figure
		}
	}
	return property
}

func (b *batch) body() object {
	items, failed := make([]object, len(b.reports)), 0
	for i, r := range b.reports {
		if items[i] = r.body(); r.failed() {
			delete(items[i], "mode") // The page shows a failed item without it.
			failed++
		}
	}
	return object{
		"batch_id": b.id, "status": "completed", "items": items,
		"items_count": len(items), "completed_count": len(items) - failed, "failed_count": failed,
	}
}
