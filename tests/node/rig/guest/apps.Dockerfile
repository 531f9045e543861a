# nginx, etcd and BusyBox. With no command it only sleeps, so it is also every pod's sandbox.
FROM scratch
COPY . /
ENV PATH=/bin
USER 65534:65534
CMD ["/bin/sleep", "inf"]
