package carry

import (
	"encoding/json"
	"io"
	"net/http"
)

// HealthHandler answers 200 if check passes, and otherwise 500.
func HealthHandler(check func(*http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := check(r); err != nil {
			Reply(w, http.StatusInternalServerError, "text/plain", err.Error())
		} else {
			Reply(w, http.StatusOK, "text/plain", "ok")
		}
	})
}

// StatusHandler serves a status as JSON.
func StatusHandler[Status json.Marshaler](status func() Status) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		body, err := json.Marshal(status())
		if err != nil {
			Reply(w, http.StatusInternalServerError, "text/plain", err.Error())
		} else {
			Reply(w, http.StatusOK, "application/json", string(body))
		}
	})
}

// Reply sends one line that nobody may cache.
func Reply(w http.ResponseWriter, code int, mediaType, body string) {
	header := w.Header()
	header.Set("Content-Type", mediaType+"; charset=utf-8")
	header.Set("X-Content-Type-Options", "nosniff")
	// A cached "yes" would outlive the term.
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_, _ = io.WriteString(w, body+"\n") // The client has gone.
}
