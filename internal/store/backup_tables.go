package store

// fate is what a backup does with a table.
type fate int

const (
	carried  fate = iota // with every column
	replaced             // carried, in place of the one row that even an empty store may have
	left                 // a restored store starts without its rows
)

// backupTables has every table of the schema, and a test holds it to that.
var backupTables = map[string]fate{
	"alert_incidents":   carried,
	"api_keys":          carried,
	"approval_inputs":   left, // a restore voids the open approvals
	"approvals":         carried,
	"audit_anchors":     carried,
	"audit_checkpoints": carried,
	"audit_entries":     carried,
	"audit_heads":       carried,
	"backdated":         carried,
	"call_grams":        carried,
	"call_parts":        carried,
	"call_rollup_mark":  replaced,
	"call_rollups":      carried,
	"call_runs":         carried,
	"call_terms":        carried,
	"calls":             carried, // with seq, so that the marks of roll-ups and grams hold
	"clock":             replaced,
	"former_keys":       carried,
	"grants":            carried,
	"key_file":          replaced,
	"key_renames":       carried,
	"leases":            left, // their holders are gone
	"limit_hits":        carried,
	"marks":             carried,
	"pauses":            carried,
	"people":            carried,
	"people_renames":    carried,
	"policy_texts":      carried,
	"retention":         replaced,
	"sealed_bodies":     left, // they never leave the store
	"server_names":      carried,
	"sign_outs":         carried,
	"sink_cursors":      left, // positions may be given out again, so sinks start from the oldest record
	"tasks":             carried,
	"tool_definitions":  carried,
	"tools":             carried,
	versionTable:        left, // the restoring binary makes the schema
}

// fillerColumns only give a table a primary key, and the database fills them in.
var fillerColumns = []string{"one", "block"}
