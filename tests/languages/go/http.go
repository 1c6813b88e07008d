package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"time"

	"kubehook"
	"kubehook/outbound"
)

func failWithSecretURL(*kubehook.Event, *kubehook.Object) error {
	_, unparsed := http.NewRequest(http.MethodGet, "https://hooks.example.com/hunter2\n", nil)
	log.Print(unparsed)
	_, err := outbound.Client.Get("https://me:hunter2@hooks.example.com/hunter2?token=hunter2")
	slog.Warn("not sent", "error", err)
	return kubehook.Permanent(fmt.Errorf("not sent: %v", err))
}

func postWithTimeout(*kubehook.Event, *kubehook.Object) error {
	start := time.Now()
	client := http.Client{Transport: outbound.Transport{}, Timeout: time.Second}
	_, err := client.Post("https://hooks.example.com", "text/plain", nil)
	fmt.Println(errors.Is(err, context.DeadlineExceeded), time.Since(start).Round(time.Second))
	return nil
}

func getRedirect(*kubehook.Event, *kubehook.Object) error {
	response, err := outbound.Client.Get("https://hooks.example.com")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	err = outbound.CheckStatus(response)
	if refused, ok := errors.AsType[*outbound.StatusError](err); ok {
		fmt.Println(refused.StatusCode, response.Header.Get("Location"))
	}
	return err
}
