// Command registry serves the CNCF Distribution registry from a configuration file, with file storage, passwords and TLS.
//
// The upstream command also links cloud storage drivers and trace exporters, which take minutes to compile.
package main

import (
	"context"
	"log"
	"net/http"
	"os"

	"github.com/distribution/distribution/v3/configuration"
	_ "github.com/distribution/distribution/v3/registry/auth/htpasswd"
	"github.com/distribution/distribution/v3/registry/handlers"
	_ "github.com/distribution/distribution/v3/registry/storage/driver/filesystem"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: registry CONFIG")
	}
	file, err := os.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	config, err := configuration.Parse(file)
	if err != nil {
		log.Fatal(err)
	}

	server := http.Server{Addr: config.HTTP.Addr, Handler: handlers.NewApp(context.Background(), config)}
	if tls := config.HTTP.TLS; tls.Certificate != "" {
		log.Fatal(server.ListenAndServeTLS(tls.Certificate, tls.Key))
	}
	log.Fatal(server.ListenAndServe())
}
