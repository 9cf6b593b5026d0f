package audit

// What a person did to the stored data.
const (
	Restored Kind = "restored" // from the backup that is the Subject
	Erased   Kind = "erased"   // the Subject has the record's kind, but never its id
)
