FROM python:3.12-slim AS build
COPY pyproject.toml README.md LICENSE constraints.txt /source/
COPY src /source/src
RUN python -m venv /opt/forgehand && /opt/forgehand/bin/pip install --constraint /source/constraints.txt "/source[postgres,telemetry]"

FROM python:3.12-slim
# For git work, 7z archives and scans.
RUN apt-get update && apt-get install -y --no-install-recommends git libarchive-tools tesseract-ocr \
    && rm -rf /var/lib/apt/lists/* && useradd --create-home --uid 1000 forgehand
COPY --from=build /opt/forgehand /opt/forgehand
USER 1000
# The journal and its key.
VOLUME /home/forgehand
EXPOSE 8000
ENTRYPOINT ["/opt/forgehand/bin/forgehand"]
CMD ["serve", "--transport", "http", "--host", "0.0.0.0"]
