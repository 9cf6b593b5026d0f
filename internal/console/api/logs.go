package api

import "github.com/decklog/decklog/internal/console/logtools"

func listLogs(q *request) ([]byte, error) { return logtools.Encode(q.List(q.Context(), q.query)) }

func getLog(q *request) ([]byte, error) { return q.Get(q.Context(), q.PathValue("id")) }

func summarize(q *request) ([]byte, error) { return logtools.Encode(q.Summary(q.Context(), q.query)) }

func listRuns(q *request) ([]byte, error) { return logtools.Encode(q.Runs(q.Context(), q.query)) }
