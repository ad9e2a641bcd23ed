# Tables 1 and 2 of Mei et al., "Diverse Audio Captioning via Adversarial Training" (ICASSP 2022), on the audio
# of Clotho's evaluation split. The paper does not say which of a clip's five captions its CIDEr scores, so that
# figure stands under cider_d_mean. Table 2's row for CIDEr alone is the row for λ=0.
"Paper: MLE":
  {bleu_4: 0.162, cider_d_mean: 0.393, spider: 0.256, vocab_size: 746, mbleu_4: 0.793, div_1: 0.310, div_2: 0.361}
"Paper: λ=1":
  {bleu_4: 0.122, cider_d_mean: 0.295, spider: 0.199, vocab_size: 818, mbleu_4: 0.615, div_1: 0.335, div_2: 0.442}
"Paper: λ=0.7":
  {bleu_4: 0.138, cider_d_mean: 0.326, spider: 0.216, vocab_size: 776, mbleu_4: 0.661, div_1: 0.326, div_2: 0.413}
"Paper: λ=0.5":
  {bleu_4: 0.148, cider_d_mean: 0.347, spider: 0.229, vocab_size: 763, mbleu_4: 0.647, div_1: 0.320, div_2: 0.413}
"Paper: λ=0.3":
  {bleu_4: 0.157, cider_d_mean: 0.366, spider: 0.240, vocab_size: 560, mbleu_4: 0.703, div_1: 0.291, div_2: 0.371}
"Paper: λ=0":
  {bleu_4: 0.155, cider_d_mean: 0.362, spider: 0.236, vocab_size: 218, mbleu_4: 0.792, div_1: 0.225, div_2: 0.345}
"Paper: discriminator alone":
  {bleu_4: 0.047, cider_d_mean: 0.071, spider: 0.054, vocab_size: 642, mbleu_4: 0.156, div_1: 0.591, div_2: 0.824}
"Paper: semantic evaluator alone":
  {bleu_4: 0.000, cider_d_mean: 0.012, spider: 0.025, vocab_size: 224, mbleu_4: 0.715, div_1: 0.096, div_2: 0.269}
