package webhook

// The vendors' names, as they appear on events and watches.
const (
	RapidEye = "rapideye"
	AcreLens = "acrelens"
)

// RapidEye's documented event types.
const (
	TypeInspectionRecordingCompleted = "inspection.recording_completed"
	TypeInspectionCompleted          = "inspection.completed"
	TypeInspectionFailed             = "inspection.failed"
	TypeReservationUpdated           = "reservation.updated"
)

// AcreLens's documented event types.
const (
	TypeReportCompleted = "report.completed"
	TypeReportFailed    = "report.failed"
	TypeBatchCompleted  = "batch.completed"
)

// TypeUnknown is the type of an authentic body that does not say what it is.
const TypeUnknown = "unknown"

// RapidEye's families of types, by prefix.
const (
	inspectionFamily  = "inspection."
	reservationFamily = "reservation."
	workspaceFamily   = "workspace."
)
