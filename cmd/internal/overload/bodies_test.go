package overload

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestUnfinishedLargeBodiesHoldLittleAndDelayNoSmallOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reading, refused atomic.Int64
		handler := LimitLargeBodies(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			reading.Add(1)
			size, _ := io.Copy(io.Discard, r.Body)
			fmt.Fprint(w, size)
		}))
		// A body made this way has no stated length.
		post := func(size int, rest io.Reader) *httptest.ResponseRecorder {
			body := io.MultiReader(strings.NewReader(strings.Repeat("x", size)), rest)
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", body))
			return w
		}
		unsent, hangUp := io.Pipe()
		for range 100 {
			go func() {
				if post(2*smallBody, unsent).Code == http.StatusServiceUnavailable {
					refused.Add(1)
				}
			}()
		}
		synctest.Wait()
		if reading.Load() != maxLargeBodies {
			t.Errorf("%d large bodies are read at once", reading.Load())
		}
		began := time.Now()
		if got := post(smallBody, http.NoBody).Body.String(); got != fmt.Sprint(smallBody) || time.Since(began) > 0 {
			t.Errorf("a small body got %q after %v", got, time.Since(began))
		}
		time.Sleep(2 * turnWithin)
		if refused.Load() != 100-maxLargeBodies {
			t.Errorf("%d requests gave up waiting", refused.Load())
		}
		_ = hangUp.Close()
		if got := post(1<<20, http.NoBody).Body.String(); got != fmt.Sprint(1<<20) {
			t.Errorf("a large body got %q", got)
		}
	})
}
