package relay

import (
	"net/http"
	"strconv"
	"strings"
)

func verbOf(request *http.Request) string {
	if watch, _ := strconv.ParseBool(request.URL.Query().Get("watch")); watch {
		return "watch"
	}
	switch request.Method {
	case http.MethodPost:
		return "create"
	case http.MethodPut:
		return "update"
	}
	return strings.ToLower(request.Method)
}

func resourceOf(request *http.Request) string {
	_, rest, _ := strings.Cut(request.URL.Path, "/namespaces/")
	_, rest, _ = strings.Cut(rest, "/")
	resource, _, _ := strings.Cut(rest, "/")
	return resource
}
