// Command otlp-receiver is the OpenTelemetry Collector's OTLP receiver, with a
// pipeline that prints each log record as a line of JSON. It is a module of
// its own, so that decklog's does not depend on the Collector.
//
// Its arguments are an address, and a file whose presence makes the pipeline fail.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
)

type line struct {
	Event, Body, TraceID string
	Time                 int64
	Attributes           map[string]any
}

func printLogs(_ context.Context, logs plog.Logs) error {
	if _, err := os.Stat(os.Args[2]); err == nil {
		return errors.New("the pipeline is full")
	}
	var out bytes.Buffer
	for _, resource := range logs.ResourceLogs().All() {
		for _, scope := range resource.ScopeLogs().All() {
			for _, r := range scope.LogRecords().All() {
				check(json.NewEncoder(&out).Encode(line{r.EventName(), r.Body().Str(), r.TraceID().String(), int64(r.Timestamp()), r.Attributes().AsRaw()}))
			}
		}
	}
	_, err := os.Stdout.Write(out.Bytes())
	return err
}

func main() {
	ctx, factory := context.Background(), otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": os.Args[1]}).Unmarshal(config))
	next, err := consumer.NewLogs(printLogs)
	check(err)
	settings := receiver.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: componenttest.NewNopTelemetrySettings()}
	r, err := factory.CreateLogs(ctx, settings, config, next)
	check(err)
	check(r.Start(ctx, componenttest.NewNopHost()))
	log.Print("listening")
	select {}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
