package calllog

import "time"

// RunSummary is the totals of one run's calls.
type RunSummary struct {
	ID              string
	Client, Project string
	FirstCall       string // its id, by which runs are ordered
	Started, Ended  time.Time
	Calls           int64
	Changes         int64 // those for which Row.Changed holds
	Failed          int64
}

// AppendJSON appends the summary as a JSON object on one line, with no newline.
func (r *RunSummary) AppendJSON(dst []byte) []byte {
	dst = appendText(dst, `{"id":`, r.ID)
	dst = appendText(dst, `,"client":`, r.Client)
	dst = appendText(dst, `,"project":`, r.Project)
	dst = appendText(dst, `,"started":`, r.Started.UTC().Format(timeLayout))
	dst = appendText(dst, `,"ended":`, r.Ended.UTC().Format(timeLayout))
	dst = appendNumber(dst, `,"calls":`, float64(r.Calls))
	dst = appendNumber(dst, `,"changes":`, float64(r.Changes))
	dst = appendNumber(dst, `,"failed":`, float64(r.Failed))
	return append(dst, '}')
}
