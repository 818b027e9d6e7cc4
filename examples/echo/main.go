// Command echo is a stand-in API: it answers with the request that it got.
package main

import (
	"flag"
	"log"
	"net/http"
	"time"

	"github.com/plangate/plangate/internal/echo"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8000", "address to serve on")
	flag.Parse()
	server := http.Server{Addr: *listen, Handler: http.HandlerFunc(echo.Serve), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
