package fair

// Caller is whose share a thing counts against. With no ID it is everyone at
// once, as under "auth: none". With no Workspace it belongs to no group.
type Caller struct{ Workspace, ID string }
