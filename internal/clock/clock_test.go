package clock

import (
	"math/rand/v2"
	"testing"
	"time"
)

const day = 24 * time.Hour

var epoch = time.Date(2031, 4, 5, 12, 0, 0, 0, time.UTC)

// look is a reading at a true time, of a wall clock that is off by some.
type look struct {
	at, off time.Duration
	boot    string
}

func (l look) reading() Reading { return Reading{epoch.Add(l.at + l.off), l.at, l.boot} }

func TestJumpIsTrustedOnceItHasLasted(t *testing.T) {
	const h = time.Hour
	for name, c := range map[string]struct {
		looks         []look
		certain, skew time.Duration
	}{
		"idle for long":           {[]look{{40 * day, 0, "a"}}, 40 * day, 0},
		"ahead":                   {[]look{{h, 40 * day, "a"}}, h, 40 * day},
		"ahead, and back again":   {[]look{{h, 40 * day, "a"}, {3 * h, 0, "a"}}, 3 * h, 0},
		"ahead twice":             {[]look{{h, 40 * day, "a"}, {2 * h, 0, "a"}, {4 * h, 40 * day, "a"}}, 4 * h, 40 * day},
		"ahead, and further":      {[]look{{0, 40 * day, "a"}, {time.Second, 80 * day, "a"}}, time.Second, 80 * day},
		"ahead, and a bit more":   {[]look{{0, 40 * day, "a"}, {time.Second, 40*day + 2*h, "a"}}, time.Second, 40*day + 2*h},
		"ahead, ever further":     {[]look{{0, 40 * day, "a"}, {0, 80 * day, "a"}, {0, 120 * day, "a"}}, 0, 120 * day},
		"ahead for good":          {[]look{{0, 40 * day, "a"}, {h / 2, 40 * day, "a"}, {h, 40 * day, "a"}}, 40*day + h, 0},
		"behind":                  {[]look{{h, -40 * day, "a"}}, h - 40*day, -40 * day},
		"behind, and back again":  {[]look{{h, -40 * day, "a"}, {h, 0, "a"}}, h, 0},
		"behind for good":         {[]look{{0, -40 * day, ""}, {h, -40 * day, ""}}, h - 40*day, 0},
		"off":                     {[]look{{40 * day, 0, "b"}}, 0, 0},
		"off, then used":          {[]look{{40 * day, 0, "b"}, {40*day + h, 0, "b"}}, 40*day + h, 0},
		"off, then on each day":   {[]look{{40 * day, 0, "b"}, {41 * day, 0, "c"}, {42 * day, 0, "d"}}, 41 * day, 0},
		"seldom on":               {[]look{{40 * day, 0, "b"}, {80 * day, 0, "c"}, {120 * day, 0, "d"}}, 40 * day, 0},
		"wrong at boot, then set": {[]look{{8 * h, 40 * day, "b"}, {8 * h, 0, "b"}}, 0, 0},
		"a jump late in a trial":  {[]look{{day, 0, "b"}, {day + h - time.Minute, 0, "b"}, {day + h, 40 * day, "b"}}, day + h, 40 * day},
	} {
		s := State{Last: look{boot: "a"}.reading()}
		for _, l := range c.looks {
			s = s.At(l.reading())
		}
		if certain := s.Certain(s.Last.Wall).Sub(epoch); certain != c.certain || s.Skew() != c.skew {
			t.Errorf("%s: certain of %v with a skew of %v, want %v and %v", name, certain, s.Skew(), c.certain, c.skew)
		}
	}
}

func TestNoBriefJumpIsTrustedAndTrueTimeIs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		l := look{boot: []string{"", "a"}[random.IntN(2)]}
		s := State{Last: l.reading()}
		for range 60 {
			l.at += time.Duration(random.Int64N(int64([]time.Duration{time.Minute, time.Hour, 50 * day}[random.IntN(3)])))
			if l.boot != "" && random.IntN(4) == 0 {
				l.boot += "a"
			}
			if random.IntN(3) == 0 {
				l.off = time.Duration(random.IntN(800)-400) * day
				s = s.At(l.reading())
				if ahead := s.Certain(s.Last.Wall).Sub(epoch) - l.at; ahead > 2*Tolerance {
					t.Fatalf("certain of a time that is %v away: %+v", ahead, s)
				}
			}
			l.off = 0
			s = s.At(l.reading())
		}
		for range 3 * Probation / time.Minute {
			l.at += time.Minute
			s = s.At(l.reading())
		}
		if s.Doubt != 0 {
			t.Fatalf("still in doubt: %+v", s)
		}
	}
}

func TestSteadyTimeIgnoresAJumpAndCountsSleep(t *testing.T) {
	const h = time.Hour
	for name, c := range map[string]struct{ wall, monotonic, uptime, want time.Duration }{
		"ahead":     {40 * day, h, h, h},
		"behind":    {-40 * day, h, h, h},
		"asleep":    {9 * h, h, 9 * h, 9 * h},
		"no uptime": {40 * day, h, 0, h},
	} {
		if got := elapsed(c.wall, c.monotonic, func() time.Duration { return c.uptime }); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
