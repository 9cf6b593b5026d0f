package store

import (
	"database/sql/driver"
	"fmt"
	"time"
)

// millis is a time in a column of milliseconds since 1970, where 0 is no time.
type millis time.Time

func (m millis) Value() (driver.Value, error) {
	if time.Time(m).IsZero() {
		return int64(0), nil
	}
	return time.Time(m).UnixMilli(), nil
}

func (m *millis) Scan(column any) error {
	ms, ok := column.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", column)
	}
	*m = (millis{})
	if ms != 0 {
		*m = millis(time.UnixMilli(ms).UTC())
	}
	return nil
}
