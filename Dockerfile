FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    make dist-binary plugins && mkdir /out && cp -R target/dist/kubehook target/plugins /out

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/kubehook /usr/local/bin/
COPY --from=build /out/plugins /usr/share/kubehook/plugins
# A folder of its own, since the compile cache is not used where others could write.
ENV KUBEHOOK_CACHE_DIR=/tmp/kubehook
# A host with no Lease keeps its checkpoint in a private folder below this one, whichever user it runs as.
RUN install -d -m 1777 /var/lib/kubehook
ENV XDG_STATE_HOME=/var/lib/kubehook
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["kubehook"]
CMD ["--help"]
