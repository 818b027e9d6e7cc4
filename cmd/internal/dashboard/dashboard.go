// Package dashboard serves the operator's page. The page holds no data: its
// scripts ask the admin API, with the token that the operator gives them.
package dashboard

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed page
var embedded embed.FS

// contentPolicy allows nothing from elsewhere, and makes the browser refuse to turn any text into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Mount adds the page at /dashboard/, and a way there from /.
func Mount(mux *http.ServeMux) {
	page, _ := fs.Sub(embedded, "page") // The name is valid.
	files := http.StripPrefix("/dashboard", http.FileServerFS(page))
	mux.HandleFunc("GET /dashboard/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-cache")
		files.ServeHTTP(w, r)
	})
	mux.Handle("GET /{$}", http.RedirectHandler("/dashboard/", http.StatusFound))
}
