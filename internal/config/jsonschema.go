package config

import _ "embed" // for the schema

// JSONSchema describes the file to editors. It knows each key and the shape of
// its value; Parse also checks how keys go together.
//
//go:embed decklog.schema.json
var JSONSchema string

// SchemaComment, at the top of a file, points editors to the SchemaFile beside it.
const (
	SchemaFile    = "decklog.schema.json"
	SchemaComment = "# yaml-language-server: $schema=./" + SchemaFile
)
