- op: remove
  path: {{{pod}}}/containers/0/resources/limits/nvidia.com~1gpu
- op: add
  path: {{{pod}}}/containers/0/resources/limits/{{resource}}
  value: "{{amount}}"
# A request follows its limit. These two drop the old one, whether or not it was written out.
- op: add
  path: {{{pod}}}/containers/0/resources/requests/nvidia.com~1gpu
  value: "0"
- op: remove
  path: {{{pod}}}/containers/0/resources/requests/nvidia.com~1gpu
{{#flag}}
- op: add
  path: {{{pod}}}/containers/0/args/-
  value: "{{flag}}"
{{/flag}}
{{#product}}
- op: add
  path: {{{pod}}}/nodeSelector
  value:
    nvidia.com/gpu.product: {{{product}}}
{{/product}}
