package redact

// MaxRecords is how many records a call is found by.
const MaxRecords = 1000

// What a stored body may hold.
const (
	maxBody    = 4096 // bytes
	maxString  = 512  // characters
	maxProgram = 2048 // characters of a command or of SQL
	maxItems   = 20
	maxKeys    = 50
	maxDepth   = 10
	maxNest    = 3   // JSON inside a string inside JSON…
	maxID      = 128 // bytes
	maxCode    = 64  // bytes
	maxTarget  = 200 // bytes
	maxPath    = 512 // bytes of a file's record
	maxLabel   = 128 // bytes
)

// How much is read to make it.
const (
	// Of a long string, textWindow bytes are masked, and the last textMargin of
	// them are never shown, since a secret there may be incomplete.
	textWindow = 4 << 10
	textMargin = 1 << 10

	jsonWindow   = 256 << 10 // of JSON inside one string
	objectWindow = 16 << 10  // of an object, for what its other members say of a value

	// Past the cuts, the search for ids and removed strings covers searchBytes
	// of JSON, in which a long string counts as textWindow at most. Patterns
	// are looked for in searchText bytes of the strings that it meets.
	searchBytes = 1 << 20
	searchText  = 256 << 10
	searchDepth = 128
)
