package config

// ExpandFlag replaces the variables in a flag's value, as the file's are replaced.
func ExpandFlag(value string) (string, error) { return expand(value) }
