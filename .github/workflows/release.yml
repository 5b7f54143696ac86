# Pushing a tag such as v0.1.0 publishes the image and the chart to the OCI registry that the
# repository's variable REGISTRY names, as HOST/PATH. It logs in with the workflow's own token,
# unless the variable REGISTRY_USER and the secret REGISTRY_PASSWORD are set.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read
  packages: write

defaults:
  run:
    shell: bash

jobs:
  publish:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0

      - name: Check the tag
        run: |
          : "${REGISTRY:?Set the repository variable REGISTRY}"
          version=${GITHUB_REF_NAME#v}
          if ! grep -qxF "appVersion: $version" helm/runvars/Chart.yaml; then
            echo "::error::The tag is $GITHUB_REF_NAME, but helm/runvars/Chart.yaml has another appVersion."
            exit 1
          fi
          helm lint --strict helm/runvars
          echo "VERSION=$version" >>"$GITHUB_ENV"

      - name: Log in
        env:
          USERNAME: ${{ vars.REGISTRY_USER || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          helm registry login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"

      - name: Try the image
        run: |
          docker compose up --build --wait
          test "$(docker compose exec -T sidecar runvars increment release count)" = 1
          docker compose down --volumes

      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - name: Push the image
        uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          tags: ${{ env.REGISTRY }}/runvars:${{ env.VERSION }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          sbom: true
          push: true

      - name: Package the chart
        run: |
          sed -i "s|repository: localhost/runvars|repository: $REGISTRY/runvars|" helm/runvars/values.yaml
          helm package helm/runvars --destination dist

      - name: Push the chart
        run: helm push dist/runvars-*.tgz "oci://$REGISTRY/charts"
