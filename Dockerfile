FROM python:3.11-slim

WORKDIR /opt/wellstat
COPY requirements/service.txt requirements/
RUN pip install --no-cache-dir --no-deps --require-hashes --requirement requirements/service.txt

COPY pyproject.toml README.md ./
COPY core core
COPY worker worker
COPY api api
RUN pip install --no-cache-dir --no-deps .

RUN useradd --uid 10001 --create-home wellstat
USER 10001
WORKDIR /home/wellstat

# Compile into the image. On another kind of processor, a container compiles again as it starts.
ENV NUMBA_CACHE_DIR=/home/wellstat/kernels
RUN python -c "from wellstat_worker.kernels import load_kernels; load_kernels()"

EXPOSE 8000
CMD ["wellstat", "api"]
