package wire

import "testing"

func TestEmptyAnswerToDiscoverGainsNoCapability(t *testing.T) {
	if f, added := AddLogging(Result(ID("0"), []byte(`{}`))); added {
		t.Errorf("it became %s", f.Raw)
	}
}
